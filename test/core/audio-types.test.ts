import { expect, test } from 'vitest';
import { contentTypeOfFile } from '../../core/base/content-type';

// Each is the start of a file that ffmpeg wrote.
test.each([
  ['wav', '524946464ebc050057415645', 'audio/wav'],
  ['flac', '664c61430000002208000800', 'audio/x-flac'],
  ['mp3', '494433040000000000225453', 'audio/mpeg'],
  ['mp3 with no tag', 'fff370c00000000000000000', 'audio/mpeg'],
  ['ogg', '4f6767530002000000000000', 'audio/ogg'],
  ['m4a', '0000001c667479704d344120', 'audio/x-m4a'],
  ['webm', '1a45dfa39f4286810142f781', 'audio/webm'],
  ['aac', 'fff15c403e1ffcdc004c6176', 'audio/x-audio'],
  ['aiff', '464f524d0005bc5841494646', 'audio/x-audio'],
])('%s is known by its content', (_format, start, type) => {
  expect(contentTypeOfFile('-', Buffer.from(start, 'hex'))).toBe(type);
});

test('an MP4 is audio only by its name', () => {
  const start = Buffer.from('000000206674797069736f6dff', 'hex');
  expect([contentTypeOfFile('a.M4A', start), contentTypeOfFile('a.mp4', start)]).toEqual(['audio/x-m4a', undefined]);
});

test.each(['ID3 tags', 'OggS are pages', 'fLaC is a marker'])('the text %j stays text', (text) => {
  expect(contentTypeOfFile('-', Buffer.from(text))).toBe('text/plain');
});
