import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { distance } from 'fastest-levenshtein';

const MAX_QUOTED_LENGTH = 120;
const MAX_LISTED_NAMES = 12;

/** Invisible characters that text pasted from a web page brings along, such as a no-break space. */
const INVISIBLE = /(?! )[\p{Cf}\p{Z}]/gu;

/** Quotes a user's text for a message, with control characters visible and the length bounded. */
export function quote(text: string): string {
  const shown = text.length > MAX_QUOTED_LENGTH ? `${text.slice(0, MAX_QUOTED_LENGTH)}...` : text;
  const escaped = JSON.stringify(shown).slice(1, -1).replaceAll('\\"', '"');
  return `'${escaped.replace(INVISIBLE, (character) => `\\u${character.codePointAt(0)?.toString(16).padStart(4, '0')}`)}'`;
}

/** Cuts the middle out of a text that is too long, since an error's cause is at its start or, in a traceback, its end. */
export function shorten(text: string, maxLength: number): string {
  if (text.length <= maxLength) return text;
  const half = Math.floor(maxLength / 2);
  return `${text.slice(0, half)} [${text.length - 2 * half} characters left out] ${text.slice(text.length - half)}`;
}

export function quoteAll(names: readonly string[]): string {
  const rest = names.length - MAX_LISTED_NAMES;
  const listed = names.slice(0, MAX_LISTED_NAMES).map(quote).join(', ') || 'none';
  return rest > 0 ? `${listed} and ${rest} more` : listed;
}

/** The candidates that `name` could be a typo of, nearest first. */
export function nearMatches(name: string, candidates: readonly string[]): string[] {
  const wanted = name.trim().toLowerCase().slice(0, MAX_QUOTED_LENGTH);
  const allowedEdits = Math.min(Math.max(2, Math.floor(wanted.length / 4)), wanted.length - 1);
  return candidates
    .map((candidate) => ({ candidate, edits: distance(wanted, candidate.toLowerCase()) }))
    .filter(({ candidate, edits }) => edits <= allowedEdits || (wanted.length > 3 && candidate.includes(wanted)))
    .sort((a, b) => a.edits - b.edits)
    .slice(0, 3)
    .map(({ candidate }) => candidate);
}

/** The end of a message about an unknown name: its near matches, or else every choice. */
export function suggest(name: string, candidates: readonly string[]): string {
  if (candidates.length === 0) return 'there is none to choose from, so add it';
  const near = nearMatches(name, candidates);
  return near.length > 0 ? `did you mean ${near.map(quote).join(' or ')}?` : `choose from ${quoteAll(candidates)}`;
}

export function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

export function megabytes(bytes: number): string {
  return `${Math.round(bytes / 2 ** 20)} MB`;
}

export function gigabytes(bytes: number): string {
  return `${(bytes / 2 ** 30).toFixed(1)} GB`;
}

export function byteCount(bytes: number): string {
  if (bytes >= 2 ** 20) return bytes >= 2 ** 30 ? gigabytes(bytes) : megabytes(bytes);
  return bytes >= 1024 ? `${Math.round(bytes / 1024)} KB` : `${bytes} B`;
}

/** Escapes control characters, so that a name from an archive cannot move the terminal's cursor. */
export function visible(text: string): string {
  return text.replace(/\p{Cc}/gu, (character) => `\\x${character.charCodeAt(0).toString(16).padStart(2, '0')}`);
}

/** Decodes a text file as editors save it: UTF-8 with or without a byte order mark, or UTF-16 with one. */
export function decodeText(bytes: Uint8Array): string {
  return legacyHookDecode(bytes);
}

/** The line, counted from 1, that holds the character at `index`. */
export function lineAt(text: string, index: number): number {
  return text.slice(0, index).split('\n').length;
}

/** Orders by UTF-16 code unit, which unlike `localeCompare` is the same on every machine. */
export function compareText(a: string, b: string): number {
  return a < b ? -1 : Number(a > b);
}

export function firstDuplicate(names: readonly string[]): string | undefined {
  const seen = new Set<string>();
  return names.find((name) => seen.size === seen.add(name).size);
}
