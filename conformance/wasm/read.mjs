// node read.mjs MODULE ARRAY SELECTION: prints the values' bytes in hex, and the length of each read.
import { readFileSync } from "node:fs";

const [module, array, selection] = process.argv.slice(2);
const SHARD = 2;
const sources = [readFileSync(`${array}/zarr.json`), Buffer.from(selection), readFileSync(`${array}/c/0/0`)];
const lengths = [];
let reply;

const memory = (start, length) => Buffer.from(instance.exports.memory.buffer, start, length);
const host = {
  size: (source) => BigInt(sources[source].length),
  fetch(source, offset, into, length) {
    sources[source].copy(memory(into, length), 0, Number(offset));
    if (source === SHARD) lengths.push(length);
  },
  answer(start, length) {
    reply = Buffer.from(memory(start, length));
  },
};
const { instance } = await WebAssembly.instantiate(readFileSync(module), { host });
const result = instance.exports.read() ? { values: reply.toString("hex"), lengths } : { error: reply.toString() };
console.log(JSON.stringify(result));
