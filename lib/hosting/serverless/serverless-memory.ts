// The memory of a serverless endpoint, which also decides its vCPUs and its price.
import { Size } from 'aws-cdk-lib';
import { type Finding, finding } from '../../../core/base/findings';
import { instanceOf, type Machine } from '../../common/machine';
import { knownMebibytes } from '../../common/ranges';
import type { Allotment, NeedsEstimator } from '../../model/container-host';

const STEP_MIB = 1024;
const MAX_MIB = 6144;
/** The memory for an archive that synthesis cannot read. */
const UNREAD_MIB = 3072;
/** The estimate is multiplied by this, because a container that runs out of memory is killed. */
const HEADROOM = 1.25;

/** The memory that the user gave, in MiB. It throws for a size that SageMaker does not offer. */
export function givenMemoryOf(memory: Size | undefined): number | undefined {
  const mib = knownMebibytes('memory', memory);
  if (mib !== undefined && (mib % STEP_MIB !== 0 || mib < STEP_MIB || mib > MAX_MIB))
    throw new Error(`memory is ${mib} MiB; a serverless endpoint has 1, 2, 3, 4, 5 or 6 GiB, as in Size.gibibytes(2)`);
  return mib;
}

/** It has one vCPU as far as the number of workers goes. The server finds the real number, and uses it for threads. */
export function serverlessMachine(mib = MAX_MIB): Machine {
  return {
    name: 'a serverless endpoint',
    family: 'serverless',
    howToGrow: mib < MAX_MIB ? 'raise memory' : 'use a SingleModelEndpoint',
    hasGpu: false,
    gpus: 0,
    vcpus: 1,
    memory: Size.mebibytes(mib),
  };
}

export function allotServerless(givenMib: number | undefined, estimate: NeedsEstimator): Allotment {
  const most = instanceOf(serverlessMachine(givenMib));
  const neededMib = most && estimate(most)?.memoryMib;
  const inferredMib = neededMib ? Math.ceil((neededMib * HEADROOM) / STEP_MIB) * STEP_MIB : UNREAD_MIB;
  const mib = givenMib ?? Math.min(inferredMib, MAX_MIB);
  const machine = serverlessMachine(mib);

  const findings: Finding[] = [];
  if (neededMib && neededMib > mib) {
    const cause = `the models need an estimated ${neededMib} MiB of memory, and the endpoint has ${mib} MiB`;
    findings.push(finding('MEMORY_EXCEEDED', {}, cause, machine.howToGrow ?? '', 'warning'));
  } else if (givenMib === undefined) {
    const reason = neededMib ? `the models need an estimated ${neededMib} MiB` : 'synthesis cannot read the models';
    findings.push(finding('RESOURCES_CHOSEN', {}, `memory is ${mib / STEP_MIB} GiB, since ${reason}`, 'set memory'));
  }
  return { machine, settings: { memoryLimitMb: String(mib) }, findings };
}
