import { afterAll } from 'vitest';
import { runCleanups } from './files';

afterAll(runCleanups);
