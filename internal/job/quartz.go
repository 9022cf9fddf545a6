package job

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// quartz is a cron expression in Quartz's dialect. The Go libraries for it miscount the ends of months.
type quartz struct {
	seconds, minutes, hours, months, years []int
	onDay                                  func(day time.Time) bool
}

// unit is the range of one field, with the names of its values from the lowest.
type unit struct {
	name      string
	low, high int
	names     string
}

var (
	dayOfMonth = unit{"day of the month", 1, 31, ""}
	dayOfWeek  = unit{"day of the week", 1, 7, "SUN MON TUE WED THU FRI SAT"}
	year       = unit{"year", 1970, 2199, ""}
)

func parseQuartz(text string) (q quartz, err error) {
	const longest = 2000
	if len(text) > longest {
		return q, fmt.Errorf("it has at most %d characters", longest)
	}
	fields := strings.Fields(strings.ToUpper(text))
	if len(fields) != 6 && len(fields) != 7 {
		return q, errors.New("it has 6 or 7 fields")
	}
	var errs [6]error
	q.seconds, errs[0] = unit{"second", 0, 59, ""}.values(fields[0])
	q.minutes, errs[1] = unit{"minute", 0, 59, ""}.values(fields[1])
	q.hours, errs[2] = unit{"hour", 0, 23, ""}.values(fields[2])
	q.months, errs[3] = unit{"month", 1, 12, "JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC"}.values(fields[4])
	q.years, errs[4] = year.values(append(fields, "*")[6])
	switch ofMonth, ofWeek := fields[3], fields[5]; {
	case ofWeek == "?" || ofWeek == "*":
		q.onDay, errs[5] = daysOfMonth(strings.Replace(ofMonth, "?", "*", 1))
	case ofMonth == "?" || ofMonth == "*":
		q.onDay, errs[5] = daysOfWeek(ofWeek)
	default:
		errs[5] = errors.New("the day of the month or of the week must be ?")
	}
	return q, cmp.Or(errs[:]...)
}

func (u unit) value(text string) (int, error) {
	if i := slices.Index(strings.Fields(u.names), text); i >= 0 {
		return u.low + i, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < u.low || n > u.high {
		return 0, fmt.Errorf("%.20q is no %s from %d to %d", text, u.name, u.low, u.high)
	}
	return n, nil
}

// values reads a list of values, ranges and steps. A range may run over the end, as FRI-MON does.
func (u unit) values(field string) (values []int, err error) {
	size := u.high - u.low + 1
	for item := range strings.SplitSeq(field, ",") {
		span, stepText, stepped := strings.Cut(item, "/")
		fromText, toText, ranged := strings.Cut(span, "-")
		from, to, step := u.low, u.high, 1
		var errs [3]error
		if span != "*" && (span != "" || !stepped) {
			from, errs[0] = u.value(fromText)
			if ranged {
				to, errs[1] = u.value(toText)
			} else if !stepped {
				to = from
			}
		}
		if stepped {
			step, errs[2] = unit{"step of the " + u.name, 1, size, ""}.value(stepText)
		}
		if err := cmp.Or(errs[:]...); err != nil {
			return nil, err
		}
		for i := 0; i <= (to-from+size)%size; i += step {
			values = append(values, u.low+(from-u.low+i)%size)
		}
		slices.Sort(values)
		values = slices.Compact(values)
	}
	return values, nil
}

func lastDay(day time.Time) int {
	return time.Date(day.Year(), day.Month()+1, 0, 0, 0, 0, 0, time.UTC).Day()
}

// specialDay matches L, the last, with days before it; and W, the nearest weekday within the month.
var specialDay = regexp.MustCompile(`^(?:L(?:-([12]?\d|30))?(W?)|([12]?\d|3[01])W)$`)

func daysOfMonth(field string) (func(time.Time) bool, error) {
	special := specialDay.FindStringSubmatch(field)
	if special == nil {
		days, err := dayOfMonth.values(field)
		return func(day time.Time) bool { return slices.Contains(days, day.Day()) }, err
	}
	before, _ := strconv.Atoi(special[1])
	named, _ := strconv.Atoi(special[3])
	return func(day time.Time) bool {
		last := lastDay(day)
		wanted := cmp.Or(named, last-before)
		if wanted < 1 || wanted > last {
			return false
		}
		switch weekday := day.AddDate(0, 0, wanted-day.Day()).Weekday(); {
		case !strings.HasSuffix(field, "W"):
		case weekday == time.Saturday:
			wanted += map[bool]int{true: 2, false: -1}[wanted == 1]
		case weekday == time.Sunday:
			wanted += map[bool]int{true: -2, false: 1}[wanted == last]
		}
		return day.Day() == wanted
	}, nil
}

// specialWeekday matches a month's last such day, or its nth.
var specialWeekday = regexp.MustCompile(`^(\w+?)(?:L|#([1-5]))$`)

func daysOfWeek(field string) (func(time.Time) bool, error) {
	inWeek := func(time.Time) bool { return true }
	if field == "L" {
		field = "SAT"
	} else if special := specialWeekday.FindStringSubmatch(field); special != nil {
		nth, _ := strconv.Atoi(special[2])
		field, inWeek = special[1], func(day time.Time) bool { return (day.Day()+6)/7 == nth || nth == 0 && day.Day()+7 > lastDay(day) }
	}
	days, err := dayOfWeek.values(field)
	return func(day time.Time) bool { return slices.Contains(days, int(day.Weekday())+1) && inWeek(day) }, err
}

// first returns its first time at or after another, on a clock that never changes. It is zero if it has none.
func (q quartz) first(from time.Time) time.Time {
	for day := from.Truncate(24 * time.Hour); day.Year() <= slices.Max(q.years); day = day.AddDate(0, 0, 1) {
		if !slices.Contains(q.months, int(day.Month())) || !slices.Contains(q.years, day.Year()) || !q.onDay(day) {
			continue
		}
		for _, hour := range q.hours {
			for _, minute := range q.minutes {
				for _, second := range q.seconds {
					if at := day.Add(time.Duration(hour*3600+minute*60+second) * time.Second); !at.Before(from) {
						return at
					}
				}
			}
		}
	}
	return time.Time{}
}
