import type { NumberFormat } from "./number-format.ts";

export const DAY = 86_400_000;
/** Day 0, in days from 1970, as dates from March 1900 count it. */
export const EPOCH_1900 = -25_569;
export const EPOCH_1904 = -24_107;
/** Excel counts a 29 February 1900, which never was. */
export const FALSE_LEAP_DAY = 60;
const FIRST_DAY = Date.parse("0001-01-01") / DAY;
const LAST_DAY = Date.parse("9999-12-31") / DAY;
/** Past this many zeros, a number is a magnitude and reads better with an exponent. */
const LARGEST_EXPONENT = 30;

const TIDY_NUMBER = /^(?:0|-?[1-9]\d*|-?(?:0|[1-9]\d*)\.\d*[1-9])$/;
const TWO_DIGITS = Array.from({ length: 100 }, (_, value) => String(value).padStart(2, "0"));
const pad = (value: number): string => TWO_DIGITS[value] as string;

export const booleanText = (value: boolean): string => (value ? "TRUE" : "FALSE");

function trimFraction(decimal: string): string {
  let end = decimal.length;
  while (decimal[end - 1] === "0") end -= 1;
  return decimal.slice(0, decimal[end - 1] === "." ? end - 1 : end);
}

/** Whether a stored number is already spelled as `numberText` spells a plain one, which saves two conversions. */
export const isTidyNumber = (stored: string): boolean => stored.length <= 15 && TIDY_NUMBER.test(stored);

/** Excel's 15 significant digits. An integer that is held exactly has no noise to hide, and may be an identifier. */
function decimalText(value: number): string {
  if (Number.isSafeInteger(value)) return String(value);
  const rounded = value.toPrecision(15);
  if (!rounded.includes("e")) return rounded.includes(".") ? trimFraction(rounded) : rounded;
  const [mantissa = "", power] = value.toExponential(14).split("e");
  const exponent = Number(power);
  const digits = mantissa.replace(/\D/g, "").replace(/0+$/, "");
  const sign = value < 0 ? "-" : "";
  if (Math.abs(exponent) > LARGEST_EXPONENT) return `${Number(mantissa)}e${power}`;
  if (exponent < 0) return `${sign}0.${"0".repeat(-exponent - 1)}${digits}`;
  if (digits.length <= exponent + 1) return sign + digits.padEnd(exponent + 1, "0");
  return `${sign}${digits.slice(0, exponent + 1)}.${digits.slice(exponent + 1)}`;
}

function clockText(milliseconds: number): string {
  const seconds = Math.floor(milliseconds / 1000);
  const fraction = milliseconds % 1000 ? `.${String(milliseconds % 1000).padStart(3, "0")}` : "";
  return `${pad(Math.floor(seconds / 3600))}:${pad(Math.floor(seconds / 60) % 60)}:${pad(seconds % 60)}${fraction}`;
}

function durationText(milliseconds: number): string {
  const length = Math.abs(milliseconds);
  const [hours, minutes] = [Math.floor(length / 3_600_000), Math.floor(length / 60_000) % 60];
  return `${milliseconds < 0 ? "-" : ""}PT${hours}H${minutes}M${(length % 60_000) / 1000}S`;
}

/** The dates of a long sheet fall on few days. */
const recentDays = new Map<number, string>();
const RECENT_DAYS = 2 ** 15;

function dayText(serial: number, date1904: boolean): string | undefined {
  if (!date1904 && serial === FALSE_LEAP_DAY) return "1900-02-29";
  // Excel has no negative dates. The programs that write them do not count its false day.
  const day = date1904
    ? EPOCH_1904 + serial
    : EPOCH_1900 + serial + (serial > 0 && serial < FALSE_LEAP_DAY ? 1 : 0);
  if (day < FIRST_DAY || day > LAST_DAY) return undefined;
  let text = recentDays.get(day);
  if (text === undefined) {
    if (recentDays.size >= RECENT_DAYS) recentDays.clear();
    text = new Date(day * DAY).toISOString().slice(0, 10);
    recentDays.set(day, text);
  }
  return text;
}

/** A number cell's text. A day or a time of day that the format hides is still given, as the formula bar gives it. */
export function numberText(value: number, format: NumberFormat, date1904: boolean): string {
  if (!Number.isFinite(value)) return "#NUM!";
  if (format.kind === "plain") return decimalText(value);
  if (format.kind === "padded")
    return decimalText(value).padStart(Number.isInteger(value) && value >= 0 ? format.digits : 0, "0");

  const total = format.milliseconds ? Math.round(value * DAY) : Math.round(value * 86_400) * 1000;
  if (!Number.isSafeInteger(total)) return decimalText(value);
  if (format.kind === "duration" || (format.kind === "time" && total < 0)) return durationText(total);
  const serial = Math.floor(total / DAY);
  const time = total - serial * DAY;
  if (serial === 0 && (format.kind === "time" || !date1904)) return clockText(time);
  const day = dayText(serial, date1904);
  if (day === undefined) return decimalText(value);
  return time === 0 && format.kind === "date" ? day : `${day}T${clockText(time)}`;
}

/** A cell stored in ISO 8601, spelled as `numberText` spells the same moment. */
export function isoText(stored: string, format: NumberFormat): string {
  const duration = /^(-?)P(?:(\d+)D)?T?(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?$/.exec(stored);
  if (duration) {
    const [days = 0, hours = 0, minutes = 0, seconds = 0] = duration
      .slice(2)
      .map((part) => Number(part ?? 0));
    const length = Math.round((((days * 24 + hours) * 60 + minutes) * 60 + seconds) * 1000);
    if (duration[1]) return durationText(-length);
    return length < DAY && format.kind !== "duration" ? clockText(length) : durationText(length);
  }
  const text = stored.replace(/(:\d\d)(?:\.0+)?Z?$/, "$1");
  if (format.kind === "time") return text.replace(/^1899-12-3[01]T/, "");
  return format.kind === "datetime" ? text : text.replace(/T00:00(:00)?$/, "");
}
