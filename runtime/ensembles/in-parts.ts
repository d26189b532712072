// Runs a request of more rows than a batch holds as several requests, and joins their responses.

import { ServingError } from '../../core/base/errors';
import { megabytes, quote } from '../../core/base/text';
import { formatShape } from '../../core/config/shapes';
import { type ModelRequest, withTensors } from '../tensors/inference';
import { joinRows, type RawTensor, sizeOf, splitRows } from '../tensors/tensor';

/** This keeps several workers busy, and still lets other callers' requests in between the parts. */
const PARTS_AT_ONCE = 4;

/** The front process holds every part and its response, so both have a limit. */
const LIMITS = { parts: 2 ** 16, joinedBytes: 2 ** 28 };

export function mostRowsOf({ tensors }: ModelRequest): number {
  return Math.max(0, ...tensors.map(({ shape }) => shape[0] ?? 0));
}

export async function runInParts(
  request: ModelRequest,
  rowsPerPart: number,
  run: (part: ModelRequest) => Promise<readonly RawTensor[]>,
): Promise<RawTensor[]> {
  const rows = mostRowsOf(request);
  const count = Math.ceil(rows / rowsPerPart);
  if (count > LIMITS.parts)
    throw new ServingError(
      'REQUEST_TOO_LARGE',
      `the request has ${rows} rows; send at most ${LIMITS.parts * rowsPerPart}`,
    );
  const sizes = Array.from({ length: count }, (_, index) => Math.min(rowsPerPart, rows - index * rowsPerPart));
  const pieces = request.tensors.map((tensor) => piecesOf(tensor, rows, sizes));

  const responses: (readonly RawTensor[])[] = [];
  let [next, done, bytes] = [0, 0, 0];
  const runRemaining = async () => {
    while (next < count) {
      const index = next++;
      const part = withTensors(
        request,
        pieces.map((each) => each[index] as RawTensor),
        request.outputs,
      );
      const tensors = await run(part).catch((error: unknown) => {
        const first = index * rowsPerPart;
        throw ServingError.from(error).within(`rows ${first} to ${first + (sizes[index] ?? 1) - 1}`);
      });
      responses[index] = tensors;
      bytes += tensors.reduce((sum, tensor) => sum + sizeOf(tensor), 0);
      // The parts so far show what the whole would take, so the refusal comes before most of the work.
      if ((bytes / ++done) * count > LIMITS.joinedBytes)
        throw new ServingError(
          'REQUEST_TOO_LARGE',
          `the results of ${rows} rows would take about ${megabytes((bytes / done) * count)}, and the limit is ${megabytes(LIMITS.joinedBytes)}; send fewer rows`,
        );
    }
  };
  await Promise.all(Array.from({ length: PARTS_AT_ONCE }, runRemaining)).finally(() => {
    next = count;
  });
  return (responses[0] ?? []).map((first) => joined(first, responses, rowsPerPart));
}

/** An input of one row goes whole to every part, as one query does with many passages. */
function piecesOf(tensor: RawTensor, rows: number, sizes: readonly number[]): RawTensor[] {
  const [own] = tensor.shape;
  if (own === rows) return splitRows(tensor, sizes);
  if (own === 1) return sizes.map(() => tensor);
  throw new ServingError(
    'INPUT_SHAPE',
    `all inputs need the same number of rows, got ${own} in ${quote(tensor.name)} and ${rows} in another`,
  );
}

function joined(first: RawTensor, responses: readonly (readonly RawTensor[])[], rowsPerPart: number): RawTensor {
  const others = responses.slice(1).map((tensors) => {
    const tensor = tensors.find(({ name }) => name === first.name);
    if (tensor?.datatype === first.datatype && tensor.shape.slice(1).join() === first.shape.slice(1).join())
      return tensor;
    const other = tensor ? `${tensor.datatype} ${formatShape(tensor.shape)}` : 'absent';
    throw new ServingError(
      'INPUT_SHAPE',
      `output ${quote(first.name)} is ${first.datatype} ${formatShape(first.shape)} for some rows and ${other} for others, which cannot be joined; send at most ${rowsPerPart} rows`,
    );
  });
  return joinRows([first, ...others]);
}
