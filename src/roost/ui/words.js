// Numbers, times and lists, as people say them.

const SPANS = [
  ["day", 86400],
  ["hour", 3600],
  ["minute", 60],
  ["second", 1],
];
const MOST_NAMED = 8;
const relative = new Intl.RelativeTimeFormat("en", { style: "short" });

export const number = (amount) => amount.toLocaleString("en", { maximumFractionDigits: 1 });
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const megabytes = (mb) => (mb < 1024 ? `${number(mb)} MB` : `${number(mb / 1024)} GB`);
export const megahertz = (mhz) => (mhz < 1000 ? `${number(mhz)} MHz` : `${number(mhz / 1000)} GHz`);
export const short = (id) => id.slice(0, 8);
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const replica = ({ JobID, Group, Slot }) => `${JobID}.${Group}[${Slot}]`;

export function ago(date) {
  const seconds = (date - Date.now()) / 1000;
  const [unit, length] = SPANS.find(([, each]) => Math.abs(seconds) >= each) ?? [];
  return unit ? relative.format(Math.trunc(seconds / length), unit) : "just now";
}

export function some(names) {
  const more = names.length - MOST_NAMED;
  return names.slice(0, MOST_NAMED).join(", ") + (more > 0 ? ` and ${number(more)} more` : "");
}

/** Sorted numbers as runs: "0–2", "5". */
export function ranges(numbers) {
  const firsts = numbers.filter((each, at) => each !== numbers[at - 1] + 1);
  const lasts = numbers.filter((each, at) => each !== numbers[at + 1] - 1);
  return firsts.map((first, at) => (first === lasts[at] ? `${first}` : `${first}–${lasts[at]}`));
}
