// Every reader of rows, on the forms that spreadsheets save. One process reads all the cases, so a case costs nothing.
// The tests of each container send some of them through a real server.
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { OLD_PYTHON, ROOT } from '../support/files';
import { WITH_FORESTS } from '../support/frameworks';
import { output } from '../support/processes';

/** The rows that are read, in which null is NaN, or else the refusal. */
type Form = [text: string, outcome: unknown[] | number | RegExp];

const STRICTLY_NUMBERS = ['pytorch', 'xgboost', 'tensorflow', 'encoders'];
const NUMBERS = [...STRICTLY_NUMBERS, 'sklearn', 'encoders with no dtype'];
const but = (...others: string[]) => NUMBERS.filter((reader) => !others.includes(reader));

const CLEAN = JSON.parse('[[1, 2.5], [3, 4]]');
const clean = (...texts: string[]) => texts.map((text): Form => [text, CLEAN]);
const reads = (text: string, json: string): Form => [text, JSON.parse(json)];

const FORMS: [readers: string[], forms: Form[]][] = [
  [
    NUMBERS,
    [
      ...clean('1,2.5\n3,4', '1,2.5\r\n3,4\r\n', '1,2.5\r3,4\r', '1,2.5\r\r\n3,4\r\r\n', '1,2.5\r\n3,4\r\n\x1a'),
      ...clean('\n\n1,2.5\n\n \n3,4\n\n\n', '"1","2.5"\n"3","4"', ' 1 , 2.5\n3,\t4 ', '1,\t2.5\n3,\t4'),
      ...clean('1;2.5\n3;4', '1\t2.5\n3\t4', 'sep=,\r\n1,2.5\r\n3,4', 'sep=|\n1|2.5\n3|4'),
      ...clean('1\u00a0,\u00a02.5\n3,4', '1,2.5\u2028\n3\u0085,4', '+1,2.5E+00\n3.,04'),
      ...['#N/A', '#DIV/0!', '#VALUE!', '#NAME?', '#####', 'Err:502'].flatMap((error): Form[] => [
        [`${error},2\n3,4`, /(row|line) 1.*spreadsheet's formula/],
        [`1,2\n\n${error},4\n5,6`, /(row|line) 3.*spreadsheet's formula/],
        [`1;2\n3;${error}`, /(row|line) 2.*spreadsheet's formula/],
        [`1\n${error}\n3`, /(row|line) 2.*spreadsheet's formula/],
      ]),
      ['1,5;2,5\n3;4', /(row|line) 1.*'1,5'.*write a decimal point/],
      ['1,2\n3,4,', /row 2 has 3 fields, and row 1 has 2/],
      ['1,2\n3,4\n,\n,\n', /row 3 has only delimiters/],
      ['1\n\n3', /row 2 is blank; remove it, or write ""/],
      ['\n2\n3', /row 1 is blank/],
      ['1,2\n3,"4\n5,6', /row 2 is not CSV/],
      ['1\0,\x002\0', /NUL characters.*charset/],
      ['sep=,\n', /empty/],
    ],
  ],
  [but('pytorch'), clean('\uFEFF1,2.5\n3,4')],
  [but('encoders with no dtype'), [reads('TRUE,2\nFALSE,4', '[[1, 2], [0, 4]]')]],
  [but('xgboost'), [['1,2\n,\n3,4', /row 2 has only delimiters/]]],
  [but('xgboost', 'tensorflow'), [['1,2,\r\n3,4,\r\n', /row 1 ends in ','.*remove the delimiter/]]],
  [
    but('tensorflow', 'encoders with no dtype'),
    [reads('1,\n,4', '[[1, null], [null, 4]]'), reads('1,""\n3,nan', '[[1, null], [3, null]]')],
  ],
  [
    STRICTLY_NUMBERS,
    [
      ['a,b\n1,2', /(row|line) 1.*'a'.*send no header/],
      ['1,2\n3,50%', /(row|line) 2.*'50%'.*no percent sign/],
      ['1,2\n3,$4', /(row|line) 2.*'\$4'.*write a plain number/],
      ['1,2\n# note,4', /(row|line) 2.*'# note'/],
      ['1,2\n3,4\u20285', /(row|line) 2.*not a number/],
      ...['"1,000"', '"1,000.5"', '1_000', '1\u00a0000', '1 000', "1'000"].map(
        (number): Form => [`1,2\n3,${number}`, /(row|line) 2.*no thousands separator/],
      ),
    ],
  ],
  [
    ['pytorch', 'encoders'],
    [
      ['1,2', [1, 2]],
      ['1\r\r\n2\r\r\n\r\n', [1, 2]],
      ['1\n""\n3\n""\n', [1, null, 3, null]],
      ['7', 7],
    ],
  ],
  [['pytorch'], clean('# a,b\n1, "2.5"\n3,4')],
  [
    ['xgboost', 'sklearn'],
    [reads('1,2', '[[1, 2]]'), reads('1\n""\n3\n\n', '[[1], [null], [3]]')],
  ],
  [
    ['xgboost'],
    [
      ...clean('1 2.5\n3 4', '1|2.5\n3|4'),
      reads('1,\n3,', '[[1, null], [3, null]]'),
      reads(',\n3,4', '[[null, null], [3, 4]]'),
      reads(',', '[[null, null]]'),
    ],
  ],
  [['sklearn'], [reads('a;b\n#N/A\n1_000', '[["a;b"], ["#N/A"], ["1_000"]]'), reads('#WOW!', '[["#WOW!"]]')]],
  [
    ['sklearn of 2 columns'],
    [
      ...['a,1\nb,2', 'a;1\nb;2', 'plan,months\na,1\nb,2', 'months\tplan\n1\ta\n2\tb'].map((text) =>
        reads(text, '[["a", 1], ["b", 2]]'),
      ),
      reads('a,', '[["a", null]]'),
      reads('1_0,TRUE', '[["1_0", 1]]'),
      reads('a,1,\nb,2,', '[["a", 1], ["b", 2]]'),
      ['a,1,2,', /^INPUT_SHAPE: row 1 ends in ','/],
      ['plan,months\na,1\nb,#N/A', /^INPUT_DATA: row 3, column 2 is '#N\/A'/],
    ],
  ],
  [['encoders with no dtype'], [reads('a,1,\nb,,', '[["a", "1", ""], ["b", "", ""]]')]],
  [
    ['tensorflow'],
    [
      reads('1,2', '[[1, 2]]'),
      ['1\n2', [1, 2]],
      ['1,2,\n3,4,', /^INPUT_DATA: line 1 .*no delimiter at the end/],
      ['1\n""\n3', /^INPUT_DATA: line 2 .*write nan/],
    ],
  ],
  [
    ['tensorflow text'],
    [
      ['#N/A\n""\na;b\u2028c\n"d\ne"\n', ['#N/A', '', 'a;b\u2028c', 'd\ne']],
      reads('a,""', '[["a", ""]]'),
      ['a\n\nb', /row 2 is blank/],
      ['a,b,', /row 1 ends in ','/],
      ['"a\nb', /row 1 is not CSV/],
    ],
  ],
  [
    ['tensorflow of 2 texts'],
    [reads('a,', '[["a", ""]]'), reads('a,b,', '[["a", "b"]]'), reads('a;b\nc;d', '[["a", "b"], ["c", "d"]]')],
  ],
  [
    ['hugging face'],
    [
      ...['\uFEFF\ninputs\r"a, b"\r#N/A\r\x1a', 'id;inputs\n1;a, b\n\n2;#N/A', 'sep=,\ninputs,\n"a, b",\n#N/A,\n'].map(
        (text): Form => [text, ['a, b', '#N/A']],
      ),
      ['inputs\r\r\na\u2028b\r\r\n""\r\r\n', ['a\u2028b', '']],
      ['question\tcontext\t\nwho\tme\t', [{ question: 'who', context: 'me' }]],
      ['inputs\na\n\nb', /row 3 is blank/],
      ['id,inputs\n1,a\n,', /row 3 has only delimiters/],
    ],
  ],
  [
    ['json lines'],
    [
      ...clean('\uFEFF\r\n[1,2.5]\r\n\r\n[3,4]\r\n\x1a', '[1,2.5]\r[3,4]', '[1,2.5] [3,4]'),
      ['"a\u2028b"\n"c"', ['a\u2028b', 'c']],
      ...['#N/A', '007', '1 000', '1,5', '2024-01-05', '"a""b"'].map(
        (line): Form => [`\n1\n${line}\n3`, /^REQUEST_MALFORMED: .*line 3/],
      ),
    ],
  ],
  [
    ['libsvm'],
    [
      ...clean('\uFEFF\n0:1\t1:2.5\r\r\n0:3\u00a01:4\r\r\n\x1a', '# By hand\n#\n1 qid:1 0:1 1:2.5 #id = 7\r0 0:3 1:4'),
      ...clean('0:1\u20281:2.5\n0:3\x0c1:4'),
      ...['#N/A 0:1', '1 #DIV/0! 1:2', '1 0:#VALUE!'].map(
        (line): Form => [`${line}\n1 0:1`, /row 1 .*spreadsheet's error/],
      ),
      ['0:1\n\n0:2', /row 2 .*blank/],
      ['0:1\n0:1_000', /row 2 .*underscore/],
      ['0:1\n0:1,5', /row 2 .*'1,5'/],
      ['0:1 000', /row 1 .*'000' is not a pair/],
    ],
  ],
];

const CASES = FORMS.flatMap(([readers, forms]) =>
  readers.flatMap((reader) => forms.map(([text, outcome]) => ({ reader, text, outcome }))),
);

for (const [title, environment, cases] of [
  ["on this machine's Python", WITH_FORESTS.SMSERVE_PYTHON, CASES],
  // That environment lacks SciPy, which holds libsvm's rows.
  ['on Python 3.7', OLD_PYTHON, CASES.filter(({ reader }) => reader !== 'libsvm')],
] as const)
  describe.skipIf(environment === OLD_PYTHON && !existsSync(OLD_PYTHON))(title, () => {
    let outcomes: unknown[];
    beforeAll(async () => {
      const PYTHONPATH = ['runtime/python', 'runtime/python/stand_ins'].map((path) => join(ROOT, path)).join(delimiter);
      const command = [join(environment, 'bin/python'), '-B', join(ROOT, 'test/support/read_bodies.py')];
      const input = JSON.stringify(cases.map(({ reader, text }) => [reader, text]));
      // TensorFlow Serving's reader keeps booleans, where the others give 1 and 0.
      outcomes = JSON.parse(await output(command, { input, env: { PYTHONPATH } }), (_key, value) =>
        typeof value === 'boolean' ? Number(value) : value,
      );
    });

    test.each([...new Set(cases.map(({ reader }) => reader))])('%s', (name) => {
      for (const [index, { reader, text, outcome }] of cases.entries())
        if (reader === name)
          expect
            .soft(outcomes[index], JSON.stringify(text))
            .toEqual(outcome instanceof RegExp ? expect.stringMatching(outcome) : outcome);
    });
  });
