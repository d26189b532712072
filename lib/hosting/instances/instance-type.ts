import { Size, Token } from 'aws-cdk-lib';
import { nearMatches, quote } from '../../../core/base/text';
import { INSTANCE_TYPES } from '../../../toolchain/preflight/instance-table';

/** A SageMaker instance type, with its hardware. */
export class InstanceType {
  /**
   * Looks a type up by name. One that this package does not know is accepted, with a warning at synthesis.
   *
   * @param name such as `ml.g5.xlarge`
   */
  public static of(name: string): InstanceType {
    if (Token.isUnresolved(name)) {
      throw new Error(
        'the instance type decides which image is built, so it must be known at synthesis; pass a plain string',
      );
    }
    if (!/^ml\.[a-z][a-z0-9-]*\.[a-z0-9]+$/.test(name)) {
      const [near = 'ml.g5.xlarge'] = nearMatches(`ml.${String(name).replace(/^ml\./i, '')}`, [
        ...INSTANCE_TYPES.keys(),
      ]);
      throw new Error(`${quote(String(name))} is not a SageMaker instance type; write one such as ${quote(near)}`);
    }
    return new InstanceType(name);
  }

  /** The name, such as `ml.g5.xlarge`. */
  public readonly name: string;

  /** The family, such as `g5`. */
  public readonly family: string;

  /** Whether the type is in this package's table, so that its vCPUs, memory and GPUs are known. */
  public readonly isKnown: boolean;

  /** Whether it has an NVIDIA GPU. For an unknown type, this goes by the family's first letter. */
  public readonly hasGpu: boolean;

  /**
   * The number of vCPUs.
   * @default - undefined for an unknown type
   */
  public readonly vcpus?: number;

  /**
   * The main memory.
   * @default - undefined for an unknown type
   */
  public readonly memory?: Size;

  /**
   * The number of GPUs.
   * @default - undefined for an unknown type
   */
  public readonly gpus?: number;

  /**
   * The model of its GPUs, such as `A10G`.
   * @default - undefined for a type that is unknown or has no GPU
   */
  public readonly gpuName?: string;

  /**
   * The memory of each GPU.
   * @default - undefined for a type that is unknown or has no GPU
   */
  public readonly gpuMemory?: Size;

  private constructor(name: string) {
    const facts = INSTANCE_TYPES.get(name);
    this.name = name;
    this.family = name.split('.')[1] ?? '';
    this.isKnown = facts !== undefined;
    this.hasGpu = facts ? facts.gpus > 0 : /^[gp]/.test(this.family);
    this.vcpus = facts?.vcpus;
    this.memory = facts && Size.mebibytes(facts.memoryGib * 1024);
    this.gpus = facts?.gpus;
    this.gpuName = facts?.gpuName;
    this.gpuMemory = facts?.gpuMemoryMib ? Size.mebibytes(facts.gpuMemoryMib) : undefined;
  }

  /** Returns the name. */
  public toString(): string {
    return this.name;
  }
}
