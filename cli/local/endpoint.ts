// Plays SageMaker's part in choosing the variant or the inference component that gets a request.
import type { IncomingMessage } from 'node:http';
import { messageOf } from '../../core/base/errors';
import { MAX_SERVERLESS_CONCURRENCY } from '../../core/base/platform';
import { quote, quoteAll, shorten, suggest, visible } from '../../core/base/text';
import {
  type ComponentDefinition,
  type ContainerDefinition,
  componentNamed,
  type EndpointDefinition,
  type VariantDefinition,
} from '../app/definitions';
import type { ContainerReply } from './container';
import type { HostedContainer, Invocation } from './hosted-container';
import { PlatformError } from './platform-error';
import { ServerlessContainers } from './serverless-containers';
import { WeightedTurns } from './weighted-turns';

const MAX_SHOWN_CHARACTERS = 200;

/** A variant with a model of its own, or an inference component, and the container that serves it. */
export interface Part {
  readonly variant: VariantDefinition;
  readonly component?: ComponentDefinition;
  readonly container: HostedContainer;
  /** Whether it waits for its first request to start. */
  readonly startsCold: boolean;
}

/** Where one request goes. */
export interface Route {
  readonly variant: VariantDefinition;
  readonly container: HostedContainer;
  invoke(invocation: Invocation): Promise<ContainerReply>;
  stream(invocation: Invocation): Promise<IncomingMessage>;
}

export interface EndpointOptions {
  /** The shortest name that no other endpoint has. */
  readonly name: string;
  readonly definition: EndpointDefinition;
  /** Whether what has no container while it is idle on AWS starts with none here too. */
  readonly isCold: boolean;
  host(name: string, definition: ContainerDefinition): HostedContainer;
}

export class LocalEndpoint {
  readonly parts: readonly Part[];
  private readonly production: WeightedTurns<Part>;
  private readonly shadow?: { readonly part: Part; readonly isCopied: WeightedTurns<boolean> };
  private readonly serverless?: ServerlessContainers;
  private readonly said = new Set<string>();

  constructor(readonly options: EndpointOptions) {
    const { name, definition, isCold, host } = options;
    this.parts = definition.variants.flatMap((variant, index): Part[] => {
      if (variant.container) {
        const container = host(index === 0 ? name : `${name}/${variant.name}`, variant.container);
        const idleCount = definition.asyncInference
          ? variant.instances.minimum
          : variant.serverless?.provisionedConcurrency;
        return [{ variant, container, startsCold: isCold && idleCount === 0 }];
      }
      return definition.components.map((component) => ({
        variant,
        component,
        container: host(`${name}/${component.constructId}`, component.container),
        startsCold: isCold && component.copies.minimum === 0,
      }));
    });
    const [first] = this.parts;
    if (first?.variant.serverless) {
      const { container, variant } = first;
      const limit = variant.serverless?.maxConcurrency ?? MAX_SERVERLESS_CONCURRENCY;
      this.serverless = new ServerlessContainers(container, limit, () => host(name, container.options.definition));
    }
    const production = this.parts.filter(({ variant }) => !variant.isShadow);
    this.production = new WeightedTurns(production.map((part) => [part, part.variant.weight ?? 1]));
    const part = this.parts.find(({ variant }) => variant.isShadow);
    const share = Math.min((part?.variant.weight ?? 1) / (production[0]?.variant.weight ?? 1), 1);
    this.shadow = part && {
      part,
      isCopied: new WeightedTurns([
        [true, share],
        [false, 1 - share],
      ]),
    };
  }

  get containers(): HostedContainer[] {
    return [...this.parts.map(({ container }) => container), ...(this.serverless?.all ?? [])];
  }

  /** Prints a line that every request would otherwise repeat. */
  sayOnce(line: string): void {
    if (!this.said.has(line)) this.parts[0]?.container.options.print(line);
    this.said.add(line);
  }

  /** Takes the values of the headers that name a variant and a component. It throws what SageMaker would answer. */
  route(named: { readonly variant?: string; readonly component?: string }): Route {
    const hasComponents = this.options.definition.variants.some(({ container }) => !container);
    if (!hasComponents && named.component !== undefined)
      throw PlatformError.validation(
        `Inference Component Name header is not allowed, because the endpoint ${this.options.name} has no inference components.`,
      );
    const ofVariant = named.variant === undefined ? undefined : this.variantNamed(named.variant);
    const part = hasComponents ? this.componentNamed(named.component) : (ofVariant ?? this.production.next());
    return {
      variant: part.variant,
      container: part.container,
      invoke: (invocation) =>
        this.withContainerOf(part, (container) => this.withShadow(invocation, container.invoke(invocation))),
      stream: (invocation) => {
        if (part.variant.serverless)
          part.container.options.print('warning: AWS does not document response streaming for a serverless endpoint');
        return this.withContainerOf(part, (container) => container.stream(invocation));
      },
    };
  }

  private variantNamed(name: string): Part | undefined {
    const { variants } = this.options.definition;
    const variant = variants.find((each) => each.name === name);
    if (variant?.isShadow)
      throw PlatformError.validation(`Variant ${name} is a shadow variant, which gets only copies of requests.`);
    const names = variants.flatMap((each) => (each.isShadow ? [] : each.name));
    if (!variant) throw PlatformError.validation(`Variant ${name} not found; the endpoint has ${quoteAll(names)}.`);
    return this.parts.find((part) => part.variant === variant);
  }

  /** The two messages that callers' code matches begin as SageMaker's do. */
  private componentNamed(name: string | undefined): Part {
    const { definition } = this.options;
    const names = definition.components.map(({ componentName, constructId }) => componentName ?? constructId);
    if (name === undefined)
      throw PlatformError.validation(
        `Inference Component Name header is required, because the endpoint ${this.options.name} serves ${quoteAll(names)}.`,
      );
    const component = componentNamed(definition, name);
    const part = component && this.parts.find((each) => each.component === component);
    if (!part) throw PlatformError.validation(`Inference Component ${quote(name)} not found; ${suggest(name, names)}`);
    const { container } = part;
    if (!part.startsCold || container.isReady || container.obstacle) return part;
    container.start().catch((error: unknown) => container.options.print(`error: ${messageOf(error)}`));
    throw PlatformError.validation('Inference Component has no capacity to process this request. A copy is starting.');
  }

  private async withContainerOf<T>(part: Part, work: (container: HostedContainer) => Promise<T>): Promise<T> {
    return this.serverless && part === this.parts[0] ? this.serverless.withOne(work) : work(part.container);
  }

  /** The caller waits only for the production variant. How the shadow's response compares is printed. */
  private withShadow(invocation: Invocation, production: Promise<ContainerReply>): Promise<ContainerReply> {
    const { shadow } = this;
    if (!shadow || shadow.part.container.obstacle || !shadow.isCopied.next()) return production;
    const { container } = shadow.part;
    const copy = Promise.resolve().then(() => container.invoke(invocation));
    void Promise.all([copy, production.catch(() => undefined)]).then(
      ([reply, original]) => container.options.print(`got a copy, and ${compare(reply, original)}`),
      (error: unknown) => container.options.print(`got a copy, and failed: ${visible(messageOf(error))}`),
    );
    return production;
  }
}

function compare({ status, body }: ContainerReply, original: ContainerReply | undefined): string {
  if (status >= 400) return `failed with ${status}: ${visible(shorten(body.toString(), MAX_SHOWN_CHARACTERS))}`;
  return original?.body.equals(body) ? 'gave the same response' : 'gave another response';
}
