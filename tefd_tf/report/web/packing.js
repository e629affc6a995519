// The reverse of packing.py.

async function unpack(text, Type) {
  const letters = atob(text);
  const packed = new Uint8Array(letters.length);
  for (let i = 0; i < letters.length; i++) packed[i] = letters.charCodeAt(i);
  const inflated = new Response(packed).body.pipeThrough(new DecompressionStream("deflate"));
  const planes = new Uint8Array(await new Response(inflated).arrayBuffer());
  const size = Type.BYTES_PER_ELEMENT;
  const count = planes.length / size;
  const bytes = new Uint8Array(planes.length);
  for (let plane = 0; plane < size; plane++) {
    for (let i = 0; i < count; i++) bytes[i * size + plane] = planes[plane * count + i];
  }
  return new Type(bytes.buffer);
}

/** Unpacks those of `packed`'s fields that `types` names. */
async function unpackAll(packed, types) {
  const fields = Object.entries(types).map(async ([key, Type]) => [
    key,
    await unpack(packed[key], Type),
  ]);
  return Object.fromEntries(await Promise.all(fields));
}
