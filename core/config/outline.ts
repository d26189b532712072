// The protobuf parser gives no line numbers, and stops at its first error. This reads the same text leniently, to find
// each field's line and every unknown field.
import { Enum, type Field, MapField, Type } from 'protobufjs';
import { type Finding, type FindingCode, finding, type Severity } from '../base/findings';
import { quote, suggest } from '../base/text';
import { configType } from './parse';

/** The line of each field, by a path such as `input.0.dims`. A map's entries go by their keys. */
export type ConfigLines = Readonly<Record<string, number>>;

export interface Outline {
  readonly lines: ConfigLines;
  /** Unknown fields and unfilled placeholders. */
  readonly findings: Finding[];
}

interface Token {
  readonly text: string;
  readonly line: number;
}

const STRING = String.raw`"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'`;
const TEMPLATE = String.raw`\$\{[^{}\n]*\}|\{\{[^{}\n:"']*\}\}`;
const TOKEN = new RegExp(String.raw`\n|#.*|${STRING}|${TEMPLATE}|[<{][\w -]+[>}]|[$@%]?[\w.+-]+|\S`, 'g');
const PLACEHOLDER_TOKEN = new RegExp(String.raw`^(${TEMPLATE}|[<{][\w -]*\w[\w -]*[>}]|[$@%]\w+)$`);
const OPENERS = /^[{<[]$/;
const CLOSERS = /^[}>\]]$/;

export function outlineConfig(text: string, file: string): Outline {
  const tokens: Token[] = [];
  let line = 1;
  for (const [token] of text.matchAll(TOKEN)) {
    if (token === '\n') line++;
    // An empty block with a space in it would otherwise be taken for a placeholder.
    else if (/^[<{] +[>}]$/.test(token)) tokens.push({ text: '{', line }, { text: '}', line });
    else if (!token.startsWith('#')) tokens.push({ text: token, line });
  }
  const reader = new OutlineReader(tokens, file);
  while (!reader.isDone) reader.readFields(configType().fields, '');
  const { lines, findings } = reader;
  const unclosed =
    tokens.filter(({ text }) => OPENERS.test(text)).length > tokens.filter(({ text }) => CLOSERS.test(text)).length;
  const stray = findings.find(({ code }) => code === 'CONFIG_UNKNOWN_FIELD');
  if (!unclosed || !stray) return { lines, findings };
  // Every field after a missing bracket is in the wrong block, so only the first is worth naming.
  const cause = `${stray.message} here, and a bracket in this file is never closed`;
  const missing = finding('CONFIG_SYNTAX', stray, cause, 'add the missing } or ], most likely just before this field');
  return { lines, findings: [missing, ...findings.filter(({ code }) => code !== stray.code)] };
}

/** The line of a field, or else of the nearest block around it. `*` stands for any entry of a list. */
export function lineOf(lines: ConfigLines, path: string): number | undefined {
  const wanted = path.split('.');
  const fits = (parts: string[]) =>
    wanted.every((part, index) => part === parts[index] || (part === '*' && parts[index]));
  const match = Object.hasOwn(lines, path) ? path : Object.keys(lines).find((key) => fits(key.split('.')));
  if (match !== undefined) return lines[match];
  return wanted.length > 1 ? lineOf(lines, wanted.slice(0, -1).join('.')) : undefined;
}

/** The parts of a schema field that the reader needs. */
type Shape = Pick<Field, 'repeated' | 'resolvedType'>;

class OutlineReader {
  readonly lines: Record<string, number> = {};
  readonly findings: Finding[] = [];
  private readonly reported = new Set<string>();
  private position = 0;

  constructor(
    private readonly tokens: readonly Token[],
    private readonly file: string,
  ) {}

  get isDone(): boolean {
    return this.position >= this.tokens.length;
  }

  /** Reads up to and including the end of a block. Returns the value of its `key`, if it has one. */
  readFields(fields: Readonly<Record<string, Shape>>, path: string): string | undefined {
    const counts = new Map<string, number>();
    let key: string | undefined;
    for (let token = this.next(); token && !CLOSERS.test(token.text); token = this.next()) {
      const name = token.text;
      if (PLACEHOLDER_TOKEN.test(name)) this.reportPlaceholder(token, name);
      if (!/^[a-z_]\w*$/i.test(name) || !/^[:{<[]/.test(this.peek())) continue;
      if (this.peek() === ':') this.next();
      const field = Object.hasOwn(fields, name) ? fields[name] : undefined;
      if (!field) {
        this.report('CONFIG_UNKNOWN_FIELD', token, `unknown field ${quote(name)}`, suggest(name, Object.keys(fields)));
        this.skipValue();
        continue;
      }
      this.lines[path + name] ??= token.line;
      if (name === 'key') key = this.peek().replace(/^["']|["']$/g, '');
      const readOne = () => {
        const index = counts.get(name) ?? 0;
        counts.set(name, index + 1);
        this.readValue(field, token, field.repeated ? `${path}${name}.${index}` : path + name);
      };
      if (this.peek() !== '[') readOne();
      else this.readList(readOne);
    }
    return key;
  }

  private get isAtField(): boolean {
    return /^[a-z_]\w*$/.test(this.peek()) && /^[:{<[]$/.test(this.peek(1));
  }

  private readList(readOne: () => void): void {
    this.next();
    while (!this.isDone && !CLOSERS.test(this.peek())) {
      // The list was never closed, which the parser reports.
      if (this.isAtField) return;
      const before = this.position;
      if (this.peek() !== ',') readOne();
      if (this.position === before) this.next();
    }
    this.next();
  }

  private readValue(field: Shape, name: Token, path: string): void {
    if (this.isDone || this.isAtField || CLOSERS.test(this.peek())) {
      this.report('CONFIG_PLACEHOLDER', name, `${name.text} has no value`, 'fill it in, or remove the field');
      return;
    }
    const type = field.resolvedType;
    const token = this.next() as Token;
    this.lines[path] ??= token.line;
    if (token.text !== '{' && token.text !== '<') this.checkScalar(token, path, type instanceof Enum);
    else if (field instanceof MapField) {
      const entry = { key: { repeated: false, resolvedType: null }, value: { repeated: false, resolvedType: type } };
      this.lines[`${path}.${this.readFields(entry, `${path}.`)}`] = token.line;
    } else if (type instanceof Type) this.readFields(type.fields, `${path}.`);
    else {
      this.position--;
      this.skipValue();
    }
  }

  private checkScalar(token: Token, path: string, isEnum: boolean): void {
    const { text } = token;
    if (!/^["']/.test(text)) {
      const isUpperCaseName = !isEnum && /^[A-Z][A-Z\d_]+$/.test(text) && !/^(TRUE|FALSE|INF|NAN)$/.test(text);
      if (isUpperCaseName || PLACEHOLDER_TOKEN.test(text)) this.reportPlaceholder(token, text);
      return;
    }
    // A parameter is free text, and may be a prompt template with placeholders of its own, or a token such as <unk>.
    const [content, isParameter] = [text.slice(1, -1), path.startsWith('parameters.')];
    const inside =
      new RegExp(TEMPLATE).exec(content)?.[0] ??
      (!isParameter && PLACEHOLDER_TOKEN.test(content) ? content : undefined);
    if (inside === undefined || (isParameter && inside !== content && inside.startsWith('{'))) return;
    this.reportPlaceholder(
      token,
      inside,
      'CONFIG_PLACEHOLDER_IN_STRING',
      isParameter && inside !== content ? 'warning' : 'error',
    );
  }

  private reportPlaceholder(
    token: Token,
    text: string,
    code: FindingCode = 'CONFIG_PLACEHOLDER',
    severity?: Severity,
  ): void {
    if (this.reported.has(text)) return;
    this.reported.add(text);
    this.report(
      code,
      token,
      `${quote(text)} is a placeholder that was never filled in`,
      'put the real value in its place',
      severity,
    );
  }

  private report(code: FindingCode, { line }: Token, message: string, fix: string, severity?: Severity): void {
    this.findings.push(finding(code, { file: this.file, line }, message, fix, severity));
  }

  private skipValue(): void {
    let depth = 0;
    do {
      const text = this.next()?.text ?? '';
      depth += OPENERS.test(text) ? 1 : CLOSERS.test(text) ? -1 : 0;
    } while (depth > 0 && !this.isDone);
  }

  private peek(ahead = 0): string {
    return this.tokens[this.position + ahead]?.text ?? '';
  }

  private next(): Token | undefined {
    return this.tokens[this.position++];
  }
}
