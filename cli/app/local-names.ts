import { referencedResource, resolveText, type Template } from './intrinsics';

/** Resolves a template value to text, with a local name for each part that only a deployment knows. */
export function localTextOf(value: unknown, template: Template): string | undefined {
  return resolveText(value, template, (unknown) => localNameOf(unknown, template));
}

/**
 * Names what only a deployment names: the bucket whose construct id is `Jobs` becomes `local-jobs`. The name is the same
 * at every start, so that a client may be configured with it.
 */
function localNameOf(reference: object, template: Template): string {
  const given =
    template.passed?.get((reference as { Ref?: string }).Ref ?? '') ??
    resolveText(referencedResource(reference, template)?.Properties?.BucketName, template);
  if (given) return given;
  // The logical id is in a reference's last word, after the prefix of an export between stacks and before CDK's hash.
  const word =
    JSON.stringify(reference)
      .match(/[A-Za-z\d]+/g)
      ?.at(-1) ?? '';
  const id = word.replace(/^.*Output(Ref|FnGetAtt)|([\dA-F]{8})+(Ref)?$/g, '');
  return `local-${id.toLowerCase().slice(0, 57) || 'bucket'}`;
}
