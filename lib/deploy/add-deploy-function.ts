import { Annotations } from 'aws-cdk-lib';
import type { ISecurityGroup } from 'aws-cdk-lib/aws-ec2';
import type { IRole } from 'aws-cdk-lib/aws-iam';
import { RetentionDays } from 'aws-cdk-lib/aws-logs';
import type { Construct } from 'constructs';
import type { SmokePlan } from '../../toolchain/deployment/smoke-plan';
import { report, warn } from '../common/report';
import type { Capacity } from '../hosting/hosting';
import type { ContainerHost } from '../model/container-host';
import type { Model } from '../model/model';
import type { MonitoringOptions } from '../monitoring/monitoring-options';
import { DeployFunction } from './deploy-function';
import type { DeployFunctionOptions } from './deploy-function-options';
import type { DeployTarget } from './deploy-target';
import { planSmokeTest, sampleSizeFindings, weakTestFindings } from './smoke-plan';
import type { SmokeTestOptions } from './smoke-test-options';

/** Users set this context to false to leave out the deploy function, where Lambda is not allowed or not emulated. */
const CUSTOM_RESOURCES_CONTEXT = 'cdk-sagemaker-serving:customResources';

export interface DeployProps {
  readonly role?: IRole;
  readonly securityGroups?: ISecurityGroup[];
  readonly smokeTest?: SmokeTestOptions;
  readonly deployFunction?: DeployFunctionOptions;
  readonly logRetention?: RetentionDays;
  readonly monitoring?: MonitoringOptions;
}

/** The container that a smoke test is of. */
export interface Tested extends Pick<SmokePlan, 'shadowShare'> {
  readonly model: Model;
  readonly host: ContainerHost;
  readonly capacity: Capacity;
}

/**
 * Plans the smoke test and creates the deploy function. It returns undefined if the context leaves the function out, or
 * if it would have nothing to do.
 */
export function addDeployFunction(
  scope: Construct,
  target: DeployTarget,
  props: DeployProps,
  tested?: Tested,
): DeployFunction | undefined {
  const { smokeTest = {}, logRetention = RetentionDays.ONE_MONTH } = props;
  const plan = tested && planSmokeTest(smokeTest, tested.model.served, tested.model.settings);
  if (plan && !tested.host.hasLargePayloads) report(scope, sampleSizeFindings(plan, tested.host.isServerless));
  if (String(scope.node.tryGetContext(CUSTOM_RESOURCES_CONTEXT)) === 'false') {
    explainAbsence(scope, target, props);
    return undefined;
  }
  if (!plan && !target.preparation) return undefined;
  if (plan) report(scope, weakTestFindings(plan));
  if (plan && smokeTest.schedule && (tested.capacity.minimum === 0 || props.monitoring?.maxIdleTime))
    warn(
      scope,
      'canaryKeepsBusy',
      "the canary's requests count as use, so the endpoint is idle only between its runs; make them rare, or remove smokeTest.schedule",
    );
  return new DeployFunction(scope, 'Deploy', {
    target,
    options: props.deployFunction ?? {},
    logRetention,
    plan: plan && { ...plan, maySleep: tested.capacity.scalesToZero || undefined, shadowShare: tested.shadowShare },
    listed: plan?.listing && tested?.model.served.location,
    schedule: smokeTest.schedule,
  });
}

function explainAbsence(scope: Construct, { network }: DeployTarget, props: DeployProps): void {
  const reason = `${CUSTOM_RESOURCES_CONTEXT} is false`;
  Annotations.of(scope).addInfo(`${reason}, so there is no smoke test and no log retention`);
  if (props.deployFunction) warn(scope, 'unusedSetting', `${reason}, so deployFunction has no effect; remove it`);
  if (network && !(props.role && props.securityGroups))
    warn(
      scope,
      'networkInterfaces',
      `${reason}, so nothing waits for SageMaker to remove its network interfaces, and deleting the stack may fail; give a role and securityGroups that outlive the stack`,
    );
}
