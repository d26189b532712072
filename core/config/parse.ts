import { Enum, parse, type Root, Type } from 'protobufjs';
import * as textformat from 'protobufjs/ext/textformat.js';
import { messageOf } from '../base/errors';
import { failWith } from '../base/findings';
import { lineAt, quote, suggest } from '../base/text';
import { MODEL_CONFIG_SCHEMA } from './schema';
import type { ModelConfig } from './types';

let parsedSchema: Root | undefined;

function schema(): Root {
  parsedSchema ??= parse(MODEL_CONFIG_SCHEMA, { keepCase: true }).root.resolveAll() as Root;
  return parsedSchema;
}

export function configType(): Type {
  return schema().lookupType('ModelConfig');
}

/** Parses the text of a `config.pbtxt`. `file` is its name in error messages. */
export function parseConfig(text: string, file: string): ModelConfig {
  return withDefaults(parseMessage(text, file));
}

/** The config in the protobuf JSON mapping: only what was written, with 64-bit integers as strings. */
export function parseConfigAsWritten(text: string, file: string): object {
  const type = configType();
  // The binary form drops scalars that were written with their default value, as the mapping does.
  return type.toObject(type.decode(type.encode(parseMessage(text, file)).finish()), { enums: String, longs: String });
}

/** Builds a config from some of its fields, such as those that a backend derived from the model file. */
export function configFrom(fields: object): ModelConfig {
  return withDefaults(configType().fromObject(fields));
}

/** Writes some fields of a config as the text of a `config.pbtxt`. */
export function writeConfig(fields: object): string {
  return `${textformat.toText(configType(), configType().fromObject(fields))}\n`;
}

type ConfigMessage = ReturnType<Type['create']>;

function withDefaults(message: ConfigMessage): ModelConfig {
  const options = { defaults: true, arrays: true, objects: true, enums: String, longs: Number };
  const json = JSON.stringify(configType().toObject(message, options), (_key, value) => value ?? undefined);
  return JSON.parse(json);
}

function parseMessage(text: string, file: string): ConfigMessage {
  try {
    const message = readText(text);
    checkMapEntries(text);
    return message;
  } catch (error) {
    const reason = messageOf(error);
    const [, cause = reason, line = lineOfFailure(text, reason)] = /^(.*) \(line (\d+)\)$/s.exec(reason) ?? [];
    const [
      message = '',
      fix = 'correct this line, which is protobuf text: strings go in straight quotes, and comments after #',
    ] = explain(cause).split('; ');
    return failWith('CONFIG_SYNTAX', { file, line: Number(line) }, message, fix, error);
  }
}

function readText(text: string): ConfigMessage {
  const message = textformat.fromText(configType(), text);
  checkEnums(configType(), message);
  return message;
}

/** The parser accepts any number for an enum, so this checks them. Its error imitates the parser's, for `explain`. */
function checkEnums(type: Type, message: object): void {
  for (const [name, content] of Object.entries(message)) {
    const { resolvedType, map, repeated } = type.fields[name] ?? {};
    for (const value of map || repeated ? Object.values(content) : [content]) {
      if (resolvedType instanceof Type) checkEnums(resolvedType, value);
      else if (resolvedType instanceof Enum && !(value in resolvedType.valuesById))
        throw new Error(`${type.fullName}.${name}: unknown value`);
    }
  }
}

/** Refuses a map entry with several keys or values, of which the parser would silently keep only the last. */
function checkMapEntries(text: string): void {
  const blocks = [new Set<string>()];
  for (const { 0: token, index } of text.matchAll(/#.*|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|\w+|[{}<>]/g)) {
    if (token === '{' || token === '<') blocks.push(new Set());
    if (token === '}' || token === '>') blocks.pop();
    if (token !== 'key' && token !== 'value') continue;
    if (blocks.at(-1)?.has(token)) {
      const line = lineAt(text, index);
      throw new Error(`a second ${token} in one map entry; give each key and value braces of their own (line ${line})`);
    }
    blocks.at(-1)?.add(token);
  }
}

/**
 * The parser gives no line for a bad value, so this searches for the shortest prefix of the file that fails the same
 * way.
 */
function lineOfFailure(text: string, reason: string): number {
  const lines = text.split('\n');
  let [low, high] = [1, lines.length];
  while (low < high) {
    const middle = Math.floor((low + high) / 2);
    if (failureOf(lines.slice(0, middle).join('\n')) === reason) high = middle;
    else low = middle + 1;
  }
  return low;
}

function failureOf(text: string): string | undefined {
  try {
    readText(text);
    return undefined;
  } catch (error) {
    return messageOf(error);
  }
}

/** Rewords the parser's error without the type names of our schema, and adds the valid choices where there are some. */
function explain(cause: string): string {
  const [, owner, unknown] = /^(\S+): unknown field '(.*)'$/.exec(cause) ?? [];
  if (owner && unknown) {
    return `unknown field ${quote(unknown)}; ${suggest(unknown, Object.keys(schema().lookupType(owner).fields))}`;
  }
  const [, type, field, problem] = /^(\S+)\.(\w+): (.*)$/.exec(cause) ?? [];
  if (type && field && problem) {
    const values = schema().lookupType(type).fields[field]?.resolvedType;
    if (values && 'values' in values)
      return `${field} must be one of ${Object.keys(values.values).join(', ')}; write one of those, with no quotes`;
    return problem === 'multiple values' ? `${field} is given twice; keep one` : `${field}: ${problem}`;
  }
  const [, group] = /^(\w+): multiple values$/.exec(cause) ?? [];
  return group ? `more than one ${group} is given; keep one` : cause;
}
