// Decodes text in the character set that a CCSID or a content type names.

/**
 * The Latin-1 character of each byte, in base64. Browsers know no EBCDIC.
 * @type {Record<number, string>}
 */
const ebcdic = {
  37:
    "AAECA5wJhn+XjY4LDA0ODxAREhOdhQiHGBmSjxwdHh+AgYKDhAoXG4iJiouMBQYHkJEWk5SVlgSYmZqbFBWeGiCg" +
    "4uTg4ePl5/GiLjwoK3wm6err6O3u7+zfISQqKTusLS/CxMDBw8XH0aYsJV8+P/jJysvIzc7PzGA6I0AnPSLYYWJj" +
    "ZGVmZ2hpq7vw/f6xsGprbG1ub3Bxcqq65rjGpLV+c3R1dnd4eXqhv9Dd3q5eo6W3qae2vL2+W12vqLTXe0FCQ0RF" +
    "RkdISa309vLz9X1KS0xNTk9QUVK5+/z5+v9c91NUVVZXWFlastTW0tPVMDEyMzQ1Njc4ObPb3Nnanw==",
  500:
    "AAECA5wJhn+XjY4LDA0ODxAREhOdhQiHGBmSjxwdHh+AgYKDhAoXG4iJiouMBQYHkJEWk5SVlgSYmZqbFBWeGiCg" +
    "4uTg4ePl5/FbLjwoKyEm6err6O3u7+zfXSQqKTteLS/CxMDBw8XH0aYsJV8+P/jJysvIzc7PzGA6I0AnPSLYYWJj" +
    "ZGVmZ2hpq7vw/f6xsGprbG1ub3Bxcqq65rjGpLV+c3R1dnd4eXqhv9Dd3q6io6W3qae2vL2+rHyvqLTXe0FCQ0RF" +
    "RkdISa309vLz9X1KS0xNTk9QUVK5+/z5+v9c91NUVVZXWFlastTW0tPVMDEyMzQ1Njc4ObPb3Nnanw==",
  1047:
    "AAECA5wJhn+XjY4LDA0ODxAREhOdhQiHGBmSjxwdHh+AgYKDhAoXG4iJiouMBQYHkJEWk5SVlgSYmZqbFBWeGiCg" +
    "4uTg4ePl5/GiLjwoK3wm6err6O3u7+zfISQqKTteLS/CxMDBw8XH0aYsJV8+P/jJysvIzc7PzGA6I0AnPSLYYWJj" +
    "ZGVmZ2hpq7vw/f6xsGprbG1ub3Bxcqq65rjGpLV+c3R1dnd4eXqhv9Bb3q6so6W3qae2vL2+3aivXbTXe0FCQ0RF" +
    "RkdISa309vLz9X1KS0xNTk9QUVK5+/z5+v9c91NUVVZXWFlastTW0tPVMDEyMzQ1Njc4ObPb3Nnanw==",
};

/** @type {Record<number, string>} */
const labels = {
  367: "utf-8",
  912: "iso-8859-2",
  915: "iso-8859-5",
  923: "iso-8859-15",
  943: "shift_jis",
  954: "euc-jp",
  1202: "utf-16le",
  1208: "utf-8",
  1250: "windows-1250",
  1251: "windows-1251",
  1252: "windows-1252",
  1386: "gbk",
  5348: "windows-1252",
  5488: "gb18030",
};

/**
 * Returns nothing if the character set is unknown, or the bytes are not valid in it.
 * @param {Uint8Array} bytes
 * @param {number | string} charset A CCSID, or a name such as "utf-8".
 * @param {{encoding?: number, isCut?: boolean}} [options] The descriptor's encoding gives the byte order of UTF-16.
 */
export function decode(bytes, charset, { encoding = 0, isCut = false } = {}) {
  // A browser's own decoder takes Latin-1 for Windows-1252.
  if (charset === 819 || charset === "iso-8859-1") return fromCodeUnits(Uint16Array.from(bytes));
  if (typeof charset === "number" && ebcdic[charset]) {
    // A browser breaks no line at EBCDIC's new-line character, and JSON and XML do not take it for a blank.
    const table = atob(ebcdic[charset]).replace("\u0085", "\n");
    return fromCodeUnits(Uint16Array.from(bytes).map((byte) => table.charCodeAt(byte)));
  }
  try {
    return new TextDecoder(labelOf(charset, bytes, encoding), { fatal: true }).decode(bytes, { stream: isCut });
  } catch {
    return undefined;
  }
}

/**
 * @param {number | string} charset
 * @param {Uint8Array} bytes
 * @param {number} encoding
 */
function labelOf(charset, bytes, encoding) {
  if (![1200, 13488, 17584, "utf-16"].includes(charset)) {
    return typeof charset === "string" ? charset : (labels[charset] ?? "unknown");
  }
  const mark = (bytes[0] << 8) | bytes[1];
  const integersReversed = (encoding & 0xf) === 2;
  return mark === 0xfffe || (mark !== 0xfeff && integersReversed) ? "utf-16le" : "utf-16be";
}

/** @param {Uint16Array} units */
function fromCodeUnits(units) {
  const step = 8192;
  let text = "";
  for (let i = 0; i < units.length; i += step) text += String.fromCharCode(...units.subarray(i, i + step));
  return text;
}
