"""Opens each CUDA library under a folder by its bare name, as a framework does, and prints what became of them."""

import ctypes
import json
import re
import sys
from pathlib import Path

# These are for clusters, and link MPI or InfiniBand's libraries. NVBLAS takes over a process's BLAS as it loads.
NOT_FOR_INFERENCE = re.compile("nvshmem_(bootstrap|transport)|cufile_rdma|nvblas")

opened, failed, cudnn = [], {}, None
for path in sorted(Path(sys.argv[1]).glob("nvidia/*/lib/lib*.so*")):
    if NOT_FOR_INFERENCE.search(path.name):
        continue
    try:
        library = ctypes.CDLL(path.name)
    except OSError as error:
        failed[path.name] = str(error)
        continue
    opened.append(path.name)
    if re.fullmatch(r"libcudnn\.so\.\d+", path.name):
        cudnn = library.cudnnGetVersion()

mapped = set(re.findall(r"/\S*/nvidia/\S+", Path("/proc/self/maps").read_text()))
foreign = [path for path in mapped if not path.startswith(sys.argv[1])]
print(json.dumps({"opened": opened, "failed": failed, "foreign": foreign, "cudnn": cudnn}))
