// A plan loads only on the TensorRT version that built it, so each plan is compared with the version that will serve
// it.

import { type Finding, finding, type Severity } from '../../base/findings';
import { FIRST_TENSORRT, isSameRelease, tensorrtPackageVersion } from '../../gpu/tensorrt-releases';
import { TRITON_RELEASES } from '../../gpu/triton-releases';
import type { FileHeader, ModelDescription } from '../../model/description';
import type { VersionTarget } from '../../model/format';
import { frameworkVersionIn } from '../../python/framework-version';
import { DEFAULT_VERSIONS } from '../../python/frameworks';
import { isAtLeast } from '../../python/versions';

/** From this version on, a plan can be built so that later versions load it too. */
const FIRST_WITH_COMPATIBLE_PLANS = '8.6';

export function* planFindings(model: ModelDescription, target: VersionTarget): Generator<Finding> {
  const { container } = target;
  const serving = container
    ? TRITON_RELEASES.get(container.version ?? '')
    : model.python && frameworkVersionIn('tensorrt', model.python, target);
  for (const { file, header: plan } of model.versions) {
    if (!plan) continue;
    const report = (cause: string, fix: string, severity?: Severity) =>
      finding(
        'TENSORRT_VERSION',
        { file },
        `the plan was built with TensorRT ${nameOf(plan)}, ${cause}`,
        fix,
        severity,
      );
    const { builtWith = '0' } = plan;
    const hasPackage = tensorrtPackageVersion(builtWith) !== undefined;
    const mayBeCompatible = (later: string) =>
      isAtLeast(builtWith, FIRST_WITH_COMPATIBLE_PLANS) && isAtLeast(later, builtWith);

    if (container && plan.hasPrefix) {
      const cause = "the plan begins with Ultralytics' metadata, which Triton cannot read";
      yield finding('RUNTIME_MISMATCH', { file }, cause, 'use Runtime.bundled(), or build it with trtexec');
    }
    if (!container && !hasPackage && !(serving && isAtLeast(serving, FIRST_TENSORRT) && mayBeCompatible(serving))) {
      const compatible = mayBeCompatible(DEFAULT_VERSIONS.tensorrt)
        ? '. If it was built with --versionCompatible, name a later version in frameworkVersions'
        : '';
      const why = isAtLeast(builtWith, FIRST_TENSORRT) ? 'a build with no package' : 'and the bundled runtime needs 10';
      yield report(why, waysOut(plan, DEFAULT_VERSIONS.tensorrt) + compatible);
    } else if (serving && !isSameRelease(builtWith, serving) && (plan.builtWith || isAtLeast(serving, '8.2'))) {
      const holder = container ? `Triton ${container.version} has` : 'its environment gets';
      const own = container
        ? 'use Runtime.bundled()'
        : 'name no version of TensorRT, and serve one version of the model';
      const fix = `${hasPackage ? `${own}, or ` : ''}${waysOut(plan, serving)}`;
      yield mayBeCompatible(serving)
        ? report(`and ${holder} ${serving}, which loads it only if it is version-compatible`, fix, 'warning')
        : report(`and ${holder} ${serving}`, fix);
    } else {
      yield report(
        'and loads only on the kind of GPU that built it, which cannot be read from it',
        "build it on the endpoint's kind",
        'info',
      );
    }
  }
}

function nameOf({ builtWith }: FileHeader): string {
  return builtWith ?? '8.5 or earlier';
}

function waysOut({ builtWith }: FileHeader, serving: string): string {
  const [release, tensorrt] = [...TRITON_RELEASES].findLast(([, each]) => isSameRelease(builtWith ?? '0', each)) ?? [];
  const rebuild = `build it again with TensorRT ${serving}, on the endpoint's kind of GPU`;
  if (release) return `use Runtime.triton('${release}'), which has TensorRT ${tensorrt}, or ${rebuild}`;
  return builtWith ? rebuild : `use Runtime.triton with the month of the container that built it, or ${rebuild}`;
}
