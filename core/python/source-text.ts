// Narrows Python source for searches by pattern, which must not mistake prose for code. Line numbers still hold.

/** Finds the end of a comment or a string, by how it opens. An escape is matched so that it can be stepped over. */
const ENDS: Readonly<Record<string, RegExp>> = {
  '#': /(?=[\r\n])|$/g,
  '"': /\\(?:\r\n|[\s\S])|"|(?=[\r\n])|$/g,
  "'": /\\(?:\r\n|[\s\S])|'|(?=[\r\n])|$/g,
  '"""': /\\[\s\S]|"""|$/g,
  "'''": /\\[\s\S]|'''|$/g,
};

function replaceProse(source: string, replace: (prose: string) => string): string {
  const opening = /#|"""|'''|["']/g;
  let [result, copied] = ['', 0];
  for (let start = opening.exec(source); start; start = opening.exec(source)) {
    const closing = ENDS[start[0]] as RegExp;
    closing.lastIndex = opening.lastIndex;
    while (closing.exec(source)?.[0].startsWith('\\'));
    result += source.slice(copied, start.index) + replace(source.slice(start.index, closing.lastIndex));
    copied = opening.lastIndex = closing.lastIndex;
  }
  return result + source.slice(copied);
}

export function withoutComments(source: string): string {
  return replaceProse(source, (prose) => (prose.startsWith('#') ? '' : prose));
}

/** Also empties each string, such as a docstring. */
export function withoutProse(source: string): string {
  return replaceProse(source, (prose) => (prose.startsWith('#') ? '' : `""${prose.replace(/[^\n]+/g, '')}`));
}

/** The text of each top-level function and class, by its name. */
export function definitionsIn(source: string): Map<string, string> {
  const statements = withoutProse(source).split(/^(?=[\w@])/m);
  return new Map(
    statements.flatMap((text) => {
      const name = /^(?:async def|def|class) (\w+)/.exec(text)?.[1];
      return name ? [[name, text]] : [];
    }),
  );
}

/** The text of these definitions, and of each other one that they name, at any depth. */
export function reachedFrom(source: string, names: readonly string[]): string {
  const definitions = definitionsIn(source);
  const reached = new Set(names);
  for (const name of reached) for (const word of definitions.get(name)?.match(/\w+/g) ?? []) reached.add(word);
  return [...reached].flatMap((name) => definitions.get(name) ?? []).join('\n');
}
