// The values from which requests are made up, when the user has given no real one.
import type { ConfigDataType } from '../config/types';

export const SAMPLE_TEXT = 'a red fox';

/** A config's data type as requests name it: TYPE_FP32 is FP32, and TYPE_STRING is BYTES. */
export function requestDatatype(dataType: ConfigDataType): string {
  return dataType === 'TYPE_STRING' ? 'BYTES' : dataType.slice('TYPE_'.length);
}

export function sampleElement(datatype: string): string | number | boolean {
  return datatype === 'BYTES' ? SAMPLE_TEXT : datatype === 'BOOL' ? false : 0;
}
