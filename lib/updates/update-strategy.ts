import { type Duration, Token } from 'aws-cdk-lib';
import type { IAlarm } from 'aws-cdk-lib/aws-cloudwatch';
import type { CfnEndpoint, CfnInferenceComponent } from 'aws-cdk-lib/aws-sagemaker';
import { secondsWithin, wholeWithin } from '../common/ranges';
import type { Capacity } from '../hosting/hosting';

const DEFAULT_BAKE_SECONDS = 300;
const MAX_UPDATE_SECONDS = 28_800;

/** Options for every update strategy. */
export interface UpdateOptions {
  /**
   * How long the alarms are watched after each traffic shift: up to an hour.
   * @default - 5 minutes
   */
  readonly bakeTime?: Duration;

  /**
   * Alarms of your own that also roll an update back. They must not depend on the endpoint's resource.
   * @default - only the endpoint's alarms on errors and latency
   */
  readonly alarms?: IAlarm[];
}

/** Options for an update strategy that moves traffic in steps. */
export interface SteppedUpdateOptions extends UpdateOptions {
  /**
   * The percentage of the instances, or of a component's copies, in a step. The maximum is 50, and the minimum is 10 for a linear update and 5 for
   * a rolling one.
   * @default - one instance or copy
   */
  readonly stepPercent?: number;
}

type Kind = 'ALL_AT_ONCE' | 'CANARY' | 'LINEAR' | 'ROLLING';

const MIN_STEP_PERCENT: Readonly<Record<Kind, number>> = { ALL_AT_ONCE: 1, CANARY: 1, LINEAR: 10, ROLLING: 5 };

/** How traffic moves to an endpoint's new instances. Every strategy rolls back to the old ones if an alarm goes off. */
export class UpdateStrategy {
  /**
   * Starts a second fleet, moves all traffic at once, and keeps the old fleet while the alarms are watched. It suits
   * one instance.
   */
  public static blueGreen(options: UpdateOptions = {}): UpdateStrategy {
    return new UpdateStrategy('ALL_AT_ONCE', options);
  }

  /** Starts a second fleet, moves one step of the traffic, and then the rest. */
  public static canary(options: SteppedUpdateOptions = {}): UpdateStrategy {
    return new UpdateStrategy('CANARY', options);
  }

  /** Starts a second fleet, and moves the traffic in equal steps. */
  public static linear(options: SteppedUpdateOptions = {}): UpdateStrategy {
    return new UpdateStrategy('LINEAR', options);
  }

  /** Replaces the instances, or a component's copies, a step at a time, so that no second fleet is needed. */
  public static rolling(options: SteppedUpdateOptions = {}): UpdateStrategy {
    return new UpdateStrategy('ROLLING', options);
  }

  private readonly bakeSeconds: number;

  private constructor(
    private readonly kind: Kind,
    private readonly options: SteppedUpdateOptions,
  ) {
    this.bakeSeconds = secondsWithin('bakeTime', options.bakeTime, 0, 3600) ?? DEFAULT_BAKE_SECONDS;
    wholeWithin('stepPercent', options.stepPercent, MIN_STEP_PERCENT[kind], 50);
  }

  /** @internal */
  public get _alarms(): readonly IAlarm[] {
    return this.options.alarms ?? [];
  }

  /**
   * The strategy's name if it moves part of the fleet at a time, which the deploy function checks against the fleet.
   * @internal
   */
  public get _steppedKind(): string | undefined {
    return this.kind === 'ALL_AT_ONCE' ? undefined : this.kind.toLowerCase();
  }

  /** @internal */
  public _render({ minimum, maximum }: Capacity): CfnEndpoint.DeploymentConfigProperty {
    const { kind, bakeSeconds: waitIntervalInSeconds } = this;
    if (this._steppedKind && !Token.isUnresolved(minimum) && minimum < 2) {
      throw new Error(
        `a ${this._steppedKind} update moves at most half of the instances in a step, and this endpoint may have ${minimum}; ` +
          'use UpdateStrategy.blueGreen(), or keep two instances or more. If it is deployed with one, deploy the second first, and then add the strategy',
      );
    }
    const step = this.stepOf(maximum, 'INSTANCE_COUNT');
    const maximumExecutionTimeoutInSeconds = MAX_UPDATE_SECONDS;
    if (kind === 'ROLLING')
      return {
        rollingUpdatePolicy: { maximumBatchSize: step, waitIntervalInSeconds, maximumExecutionTimeoutInSeconds },
      };
    return {
      blueGreenUpdatePolicy: {
        trafficRoutingConfiguration: {
          type: kind,
          waitIntervalInSeconds,
          canarySize: kind === 'CANARY' ? step : undefined,
          linearStepSize: kind === 'LINEAR' ? step : undefined,
        },
      },
    };
  }

  /** @internal */
  public _renderForCopies({
    minimum,
    maximum,
  }: Capacity): CfnInferenceComponent.InferenceComponentDeploymentConfigProperty {
    if (this.kind !== 'ROLLING')
      throw new Error(
        'SageMaker updates an inference component only all at once or by rolling; use UpdateStrategy.rolling(), or leave updateStrategy out',
      );
    if (!Token.isUnresolved(minimum) && minimum < 2)
      throw new Error(
        `a rolling update replaces at most half of the copies in a step, and this component may have ${minimum}; keep two copies or more, or leave updateStrategy out`,
      );
    return {
      rollingUpdatePolicy: {
        maximumBatchSize: this.stepOf(maximum, 'COPY_COUNT'),
        waitIntervalInSeconds: this.bakeSeconds,
        maximumExecutionTimeoutInSeconds: MAX_UPDATE_SECONDS,
      },
    };
  }

  /**
   * How many of some copies one step replaces.
   * @internal
   */
  public _stepAmong(copies: number): number {
    const { stepPercent = 0 } = this.options;
    return Token.isUnresolved(stepPercent) ? 1 : Math.max(Math.ceil((copies * stepPercent) / 100), 1);
  }

  /** The default step is one instance or copy, which among many is below SageMaker's minimum percentage. */
  private stepOf(maximum: number, countType: string): { type: string; value: number } {
    const least = MIN_STEP_PERCENT[this.kind];
    const percent =
      this.options.stepPercent ?? (!Token.isUnresolved(maximum) && 100 / maximum < least ? least : undefined);
    return percent === undefined ? { type: countType, value: 1 } : { type: 'CAPACITY_PERCENT', value: percent };
  }
}
