// Which digit chooses which of a question's values. Values that are numbered, such as grades, go by
// their own digits and not by their places: 5 must never mean "4b".

const DIGITS = [..."123456789"];

/**
 * Each value's digit, or undefined where it has none. Several may share one, as 4a and 4b do.
 * @param {string[]} values
 * @returns {(string | undefined)[]}
 */
export function digitsOf(values) {
  const own = values.map((value) => value.replace(/\D/g, ""));
  const areAllNumbered = own.every((key) => key.length === 1);
  const hasBareNumber = values.some((value, i) => /^\d+$/.test(value) && value !== DIGITS[i]);
  const goByOwn = hasBareNumber || (areAllNumbered && new Set(own).size > 1);
  return values.map((_, i) => (goByOwn ? own[i][0] : DIGITS[i]));
}

/**
 * The place of the value that a digit chooses; undefined if none. Among values that share it, that
 * is the one after the present one.
 * @param {string[]} values
 * @param {string} digit
 * @param {number | null} present
 */
export function placeForDigit(values, digit, present) {
  const places = digitsOf(values).flatMap((each, i) => (each === digit ? i : []));
  return (
    places.find((place) => place > (present ?? -1) && places.includes(present ?? -1)) ??
    places.at(0)
  );
}
