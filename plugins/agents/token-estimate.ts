/** Errs high. Tokenizers give about four letters a token, but one for each digit or sign. */
export function estimateTokens(text: string): number {
  let quarters = 0;
  for (let index = 0; index < text.length; index++) {
    const code = text.charCodeAt(index);
    if ((code >= 97 && code <= 122) || code === 32) quarters += 1;
    else quarters += (code >= 65 && code <= 90) || (code >= 0xc0 && code < 0x800) ? 2 : 4;
  }
  return Math.ceil(quarters / 4);
}
