// What a model's code says about its age, by using what later libraries have removed.

import { lineAt } from '../base/text';
import type { Clue } from './clue';

/** The first NumPy that an environment must stay below, for each group of removed names. The earliest comes first. */
const REMOVED_FROM_NUMPY: readonly [before: string, pattern: RegExp][] = [
  ['1.24', /\b(np|numpy)\.(complex|float|int|object|str|unicode)\b/],
  [
    '2',
    /\b(np|numpy)\.(alltrue|asfarray|cast|complex_|cumproduct|find_common_type|float_|in1d|Inf|Infinity|infty|mat|NaN|NAN|NINF|PINF|product|round_|sometrue|string_|trapz|unicode_)\b/,
  ],
  // With a separator it parses text, which still works.
  ['2', /\b(np|numpy)\.fromstring\b(?!.*\bsep\s*=)/],
];

const NUMPY_1_23_DAY = '2022-06-22';

/** torchtext has ended, and each of its APIs works only with some versions. The first that matches is taken. */
const TORCHTEXT: readonly [pattern: RegExp, pins: readonly string[]][] = [
  [/\btorchtext\.legacy\b|\bfrom torchtext import .*\blegacy\b/, ['torchtext==0.11.2', 'torch==1.10.2']],
  [
    /\b(BucketIterator|LabelField|TabularDataset|data\.Field)\b|torchtext\.data import .*\bField\b/,
    ['torchtext==0.6.0'],
  ],
  [/(?:)/, ['torchtext==0.18.0', 'torch==2.3.1']],
];

export function* codeClues(texts: readonly { file: string; text: string }[], usesTorchtext: boolean): Generator<Clue> {
  for (const [numpyBefore, pattern] of REMOVED_FROM_NUMPY) {
    for (const { file, text } of texts) {
      const match = pattern.exec(text);
      if (match)
        yield {
          file,
          line: lineAt(text, match.index),
          observation: `later versions of NumPy cannot run ${match[0]}`,
          numpyBefore,
        };
    }
  }
  const all = texts.map(({ text }) => text).join('\n');
  // The worker's own DLPack is NumPy's, so an old pin must not date NumPy to before that.
  if (/(to|from)_dlpack\b/.test(all)) yield { file: texts[0]?.file ?? '', notBefore: NUMPY_1_23_DAY };
  const [, pins] = (usesTorchtext && TORCHTEXT.find(([pattern]) => pattern.test(all))) || [];
  if (pins) yield { file: texts[0]?.file ?? '', observation: 'this use of torchtext needs versions of its day', pins };
}
