// Outside a container, nothing is at /opt/ml/model, which many scripts name. It is never created, since all the endpoints
// on a machine would have to share it. A Python worker is given the archive's real folder in its place.
import { MOUNTED_PATH } from '../../core/base/platform';
import { readImageSettings } from '../../core/settings/image-settings';
import type { Settings } from '../../core/settings/settings';
import { BUNDLE_DIRECTORY } from '../base/bundle';
import type { Python } from '../dependencies/python';

/** Matches the folder as a variable's value, or as an entry of a list such as PYTHONPATH. */
const IN_VARIABLE = /(?<=^|:)\/opt\/ml\/model(?=[/:]|$)/g;

/** Redirects the worker's variables, and tells `smserve_worker/mounted_folder.py` where to redirect the model's code. */
export function withMountedFolder(python: Python, root: string, { multiModel }: Pick<Settings, 'multiModel'>): Python {
  // A multi-model endpoint has no such folder on AWS either, so the script must fail here as it would there.
  if (multiModel || MOUNTED_PATH.test(root) || readImageSettings(BUNDLE_DIRECTORY)) return python;
  const redirected = Object.entries({ ...process.env, ...python.variables }).flatMap(([name, value]) =>
    value?.match(IN_VARIABLE) ? [[name, value.replace(IN_VARIABLE, () => root)]] : [],
  );
  return {
    ...python,
    variables: { ...python.variables, ...Object.fromEntries(redirected), SMSERVE_WORKER_MOUNT: root },
  };
}
