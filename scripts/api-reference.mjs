// Writes docs/api.md from the doc comments of the public API. With --check it only compares.
import { readFileSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import ts from 'typescript';

const PAGE = 'docs/api.md';
const HEAD = `# API reference

\`node scripts/api-reference.mjs\` writes this page from the doc comments in \`lib\`. The guides are
[Constructs](constructs.md), [Ways to host](hosting.md), [Deploying](deploying.md), [Health checks](health.md) and
[Operating](operating.md).
`;

/**
 * @param {string | readonly ts.JSDocComment[] | undefined} comment
 * @returns {string}
 */
function oneLine(comment) {
  return (ts.getTextOfJSDocComment(/** @type {string} */ (comment)) ?? '')
    .replace(/\s+/g, ' ')
    .replaceAll('|', '\\|')
    .trim();
}

/**
 * Throws for what is public and has no doc comment, or is an optional prop with no default.
 * @param {ts.NamedDeclaration} node
 * @returns {string}
 */
function docOf(node) {
  const text = oneLine(ts.getJSDocCommentsAndTags(node).find(ts.isJSDoc)?.comment);
  const tags = ts.getJSDocTags(node);
  const fallback = tags.find(({ tagName }) => tagName.text === 'default');
  if (!text || (ts.isPropertySignature(node) && node.questionToken && !fallback))
    throw new Error(
      `${node.getSourceFile().fileName}: ${node.name?.getText()} needs a doc comment, with @default if it is optional`,
    );
  const parameters = tags
    .filter(ts.isJSDocParameterTag)
    .map(({ name, comment }) => `\`${name.getText()}\`: ${oneLine(comment)}.`);
  const written = oneLine(fallback?.comment);
  const shown = written.startsWith('- ') ? written.slice(2) : `\`${written}\``;
  return [text, ...parameters, ...(fallback ? [`Default: ${shown}.`] : [])].join(' ');
}

/**
 * @param {ts.ClassElement | ts.TypeElement | ts.EnumMember} member
 * @returns {string}
 */
function signatureOf(member) {
  const name = member.name?.getText();
  if (ts.isEnumMember(member)) return `${name}`;
  const { type, questionToken } = /** @type {ts.PropertySignature} */ (member);
  const lead = ts.getCombinedModifierFlags(member) & ts.ModifierFlags.Static ? 'static ' : '';
  const parameters = ts.isMethodDeclaration(member)
    ? `(${member.parameters.map((each) => `${each.name.getText()}${each.questionToken || each.initializer ? '?' : ''}: ${each.type?.getText()}`).join(', ')})`
    : '';
  return `${lead}${name}${questionToken ? '?' : ''}${parameters}: ${type?.getText()}`.replaceAll('|', '\\|');
}

/**
 * @param {ts.ClassDeclaration | ts.InterfaceDeclaration | ts.EnumDeclaration} node
 * @returns {string}
 */
function section(node) {
  const name = node.name?.text;
  const members = [...node.members].filter(
    (member) => !(ts.getCombinedModifierFlags(member) & ts.ModifierFlags.NonPublicAccessibilityModifier),
  );
  const bases = ts.isEnumDeclaration(node)
    ? []
    : (node.heritageClauses ?? []).flatMap(({ types }) => types.map((type) => type.getText()));
  const linked = bases.map((base) =>
    /^(I[A-Z]|(Construct|Resource)$)/.test(base) ? `\`${base}\`` : `[${base}](#${base.toLowerCase()})`,
  );
  const built = members.some(ts.isConstructorDeclaration) ? [`\`new ${name}(scope, id, props: ${name}Props)\``] : [];
  const rows = members
    .filter((member) => member.name && !member.name.getText().startsWith('_'))
    .map((member) => `| \`${signatureOf(member)}\` | ${docOf(member)} |`);
  return [
    `## ${name}`,
    docOf(node) + (linked.length > 0 ? ` It has all of ${linked.join(', ')}.` : ''),
    ...built,
    ...(rows.length > 0 ? [['| Member | Meaning |', '|---|---|', ...rows].join('\n')] : []),
  ].join('\n\n');
}

process.chdir(fileURLToPath(new URL('..', import.meta.url)));
const declarations = [...readFileSync('lib/index.ts', 'utf8').matchAll(/from '\.\/(.+)'/g)]
  .map(([, name]) => `lib/${name}.ts`)
  .flatMap((file) => [
    ...ts.createSourceFile(file, readFileSync(file, 'utf8'), ts.ScriptTarget.Latest, true).statements,
  ])
  .filter((node) => ts.isClassDeclaration(node) || ts.isInterfaceDeclaration(node) || ts.isEnumDeclaration(node))
  .filter((node) => ts.getCombinedModifierFlags(node) & ts.ModifierFlags.Export)
  .sort((a, b) => ((a.name?.text ?? '') < (b.name?.text ?? '') ? -1 : 1));
const page = `${[HEAD.trimEnd(), ...declarations.map(section)].join('\n\n')}\n`;
if (!process.argv.includes('--check')) writeFileSync(PAGE, page);
else if (readFileSync(PAGE, 'utf8') !== page)
  throw new Error(`${PAGE} is out of date; run node scripts/api-reference.mjs`);
