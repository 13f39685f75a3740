// Ids as people paste them.

/**
 * Returns an id's 48 hexadecimal digits, or nothing if the text is not an id. It may be in upper case, have blanks, and
 * be written as ID:…, 0x… or X'…'.
 * @param {string} text
 */
export const hexID = (text) => /^(?:id:|0x|x')?([0-9a-f]{48})'?$/.exec(text.replace(/\s/g, "").toLowerCase())?.[1];

/**
 * Returns the id that a text stands for: its digits, or else its bytes, padded with zeros as IBM MQ does.
 * @param {string} text
 * @param {string} what
 */
export function paddedID(text, what) {
  const bytes = Array.from(new TextEncoder().encode(text), (byte) => byte.toString(16).padStart(2, "0"));
  const id = hexID(text) ?? bytes.join("").padEnd(48, "0");
  if (id.length > 48) throw new Error(`A ${what} has 48 hexadecimal digits, or is a text of up to 24 bytes.`);
  return id;
}
