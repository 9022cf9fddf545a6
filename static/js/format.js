// Times and amounts, in the reader's own zone and language.
const clock = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" });
const relative = new Intl.RelativeTimeFormat("en");

function ago(date) {
  const seconds = (date - Date.now()) / 1000;
  for (const [unit, size] of [["day", 86400], ["hour", 3600], ["minute", 60]]) {
    if (Math.abs(seconds) >= size) return relative.format(Math.round(seconds / size), unit);
  }
  return seconds > 2 ? `in ${Math.round(seconds)} seconds` : "just now";
}

export const formatClock = (date) => clock.format(date);

export function showTimes(root) {
  for (const time of root.querySelectorAll("time[datetime]")) {
    const date = new Date(time.dateTime);
    time.textContent = "relative" in time.dataset ? ago(date) : formatClock(date);
    time.title = date.toLocaleString();
  }
}

const rounded = (value, digits) => value.toLocaleString("en", { maximumFractionDigits: digits });

export const units = {
  bytes(value) {
    const power = Math.min(4, Math.max(0, Math.floor(Math.log2(value) / 10)));
    return `${rounded(value / 1024 ** power, power < 3 ? 0 : 2)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
  },
  count: (value) => rounded(value, 2),
  time: (value) => `${rounded(value * 1000, 1)} ms/s`,
};
