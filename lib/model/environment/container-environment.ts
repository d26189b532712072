import { Token } from 'aws-cdk-lib';
import type { Finding } from '../../../core/base/findings';
import { compareText, quote } from '../../../core/base/text';
import type { Sourced } from '../../../core/serving/call-graph';
import {
  IMAGE_SETTINGS,
  readSetting,
  SETTINGS,
  type SettingName,
  type Settings,
  variableOf,
  variablesSet,
} from '../../../core/settings/settings';
import { environmentFindings } from '../../../toolchain/preflight/environment';

/** Variables that SageMaker or the image sets, and that would stop the endpoint from responding if changed. */
const RESERVED: readonly SettingName[] = ['multiModel', 'port', 'host'];

/** A container's environment variables. What the user set, by a prop or by name, overrides what is inferred. */
export class ContainerEnvironment {
  private readonly variables: Record<string, string>;
  /** The prop that each setting came from, so that a message can name what the user wrote. */
  private readonly props = new Map<SettingName, string>();
  private readonly inferred = new Set<SettingName>();

  constructor(given: Readonly<Record<string, string>> = {}) {
    this.variables = { ...given };
    for (const [name, value] of Object.entries(given)) {
      if (!/^[a-zA-Z_]\w*$/.test(name)) {
        throw new Error(
          `environment has the name ${quote(name)}; use letters, digits and underscores, and no digit first`,
        );
      }
      if (typeof value !== 'string') throw new Error(`environment.${name} must be a string, got ${typeof value}`);
    }
    const [reserved] = RESERVED.flatMap((setting) => variablesSet(setting, given));
    if (reserved)
      throw new Error(`environment sets ${reserved}, which is for SageMaker and the image to set; remove it`);
    const ofImage = IMAGE_SETTINGS.find((setting) => this.isSet(setting));
    if (ofImage) {
      throw new Error(
        `environment sets ${variableOf(ofImage)}, which the image is built with; use runtime: Runtime.bundled({ ${ofImage} })`,
      );
    }
    for (const setting of Object.keys(SETTINGS) as SettingName[]) this.read(setting);
  }

  /** The variables whose values are known at synthesis. */
  get knownVariables(): Record<string, string> {
    return Object.fromEntries(Object.entries(this.variables).filter(([, value]) => !Token.isUnresolved(value)));
  }

  isSet(setting: SettingName): boolean {
    return variablesSet(setting, this.variables).length > 0;
  }

  /** Where a setting's value came from, in the user's terms. */
  sourceOf(setting: SettingName): string {
    return this.props.get(setting) ?? `environment.${variablesSet(setting, this.variables)[0]}`;
  }

  /** A setting's value as the runtime will read it. It is undefined if the value is an unresolved token. */
  read<Name extends SettingName>(setting: Name): Settings[Name] | undefined {
    const isToken = variablesSet(setting, this.variables).some((variable) =>
      Token.isUnresolved(this.variables[variable]),
    );
    return isToken ? undefined : readSetting(setting, this.variables);
  }

  /** A setting's text as it was given, which may hold tokens. */
  textOf(setting: SettingName): string | undefined {
    return variablesSet(setting, this.variables).map((variable) => this.variables[variable]?.trim())[0];
  }

  /** Sets a setting from a prop. It throws if the value is invalid, or if `environment` gives a different one. */
  setFromProp(setting: SettingName, value: string | number | undefined, prop: string = setting): void {
    if (value === undefined) return;
    const text =
      typeof value === 'number' && Token.isUnresolved(value) ? Token.asString(Token.asAny(value)) : String(value);
    const { type } = SETTINGS[setting];
    if (!Token.isUnresolved(text) && (!text.trim() || type.parse(text) === undefined)) {
      throw new Error(`${prop} is ${quote(text)}; it must be ${type.expected}`);
    }
    const meaningOf = (variable: string, written = '') =>
      Token.isUnresolved(written) ? written : String([readSetting(setting, { [variable]: written })].flat().sort());
    const conflicting = variablesSet(setting, this.variables).find(
      (variable) => meaningOf(variable, this.variables[variable]) !== meaningOf(variableOf(setting), text),
    );
    if (conflicting)
      throw new Error(
        `${prop} is ${quote(text)}, but environment sets ${conflicting} to ${quote(this.variables[conflicting] ?? '')}; keep one`,
      );
    this.variables[variableOf(setting)] = text;
    this.props.set(setting, prop);
  }

  /** Sets a setting to an inferred value, unless the user has set it. */
  infer(setting: SettingName, value: string): void {
    if (this.isSet(setting)) return;
    this.variables[variableOf(setting)] = value;
    this.inferred.add(setting);
  }

  /** Removes and returns a setting's variable, so that it can be rewritten for a container that reads another name. */
  take(setting: SettingName): (Sourced<string> & { readonly isGiven: boolean }) | undefined {
    const value = this.variables[variableOf(setting)];
    if (!value) return undefined;
    const taken = { value, source: this.sourceOf(setting), isGiven: !this.inferred.has(setting) };
    delete this.variables[variableOf(setting)];
    return taken;
  }

  /** Sets a variable by name, unless it already has a value. */
  write(variable: string, value: string): void {
    this.variables[variable] ||= value;
  }

  /** Appends words to a variable. If the variable is unset, its value starts with `first`. */
  append(variable: string, words: readonly string[], first = ''): void {
    this.variables[variable] = [this.variables[variable] || first, ...words].join(' ').trim();
  }

  /** A setting's value with its source, so that a finding can say which prop or variable to change. */
  sourced<Name extends SettingName>(setting: Name): Sourced<NonNullable<Settings[Name]>> | undefined {
    const value = this.read(setting);
    return value === undefined
      ? undefined
      : { value: value as NonNullable<Settings[Name]>, source: this.sourceOf(setting) };
  }

  get findings(): Finding[] {
    return [
      ...environmentFindings(
        Object.entries(this.variables).map(([name, value]) => [name, Token.isUnresolved(value) ? '' : value]),
      ),
    ];
  }

  /** The variables sorted by name, so that the template does not depend on the order in which they were set. */
  render(): Record<string, string> {
    return Object.fromEntries(Object.entries(this.variables).sort(([a], [b]) => compareText(a, b)));
  }
}
