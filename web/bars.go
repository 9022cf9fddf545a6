package web

import (
	"fmt"
	"math"
	"strconv"
	"time"

	"stoker/internal/usage"
)

// colouredGroups is how many of a report's groups have a colour of their own.
const colouredGroups = 5

func groupColour(place int) string {
	if place < colouredGroups {
		return strconv.Itoa(place + 1)
	}
	return "rest"
}

// bars is a report laid out as stacked bars, in percentages of the chart.
type bars struct {
	boxes        []box
	levels, days []tick
}

type box struct{ x, y, width, height, colour, title string }

type tick struct{ at, label string }

func layOutBars(report *usage.Report) (b bars) {
	groups, starts := report.Groups(), report.Periods()
	stacks, highest := make([][colouredGroups + 1]float64, len(starts)), 0.0
	for i := range starts {
		sum := 0.0
		for place, g := range groups {
			stacks[i][min(place, colouredGroups)] += g.Periods[i].Total
			sum += g.Periods[i].Total
		}
		highest = max(highest, sum)
	}
	const levels = 4
	step := roundUp(max(highest/levels, 0.0001))
	share := func(part float64) string { return fmt.Sprintf("%.3f%%", 100*part) }
	for level := range levels + 1 {
		b.levels = append(b.levels, tick{share(1 - float64(level)/levels), "$" + strconv.FormatFloat(float64(level)*step, 'f', max(0, -int(math.Floor(math.Log10(step)))), 64)})
	}

	width, format := 1/float64(len(starts)), map[bool]string{true: "Jan 2, 15:04", false: "Jan 2"}[report.Step() == time.Hour]
	for i, start := range starts {
		if i%((len(starts)+5)/6) == 0 {
			b.days = append(b.days, tick{share((float64(i) + 0.5) * width), start.Format(format)})
		}
		top := 1.0
		for place, cost := range stacks[i] {
			if height := cost / (levels * step); height > 0 {
				top -= height
				name := map[bool]string{true: groups[place].Name, false: "Others"}[place < colouredGroups]
				b.boxes = append(b.boxes, box{
					share((float64(i) + 0.12) * width), share(top), share(0.76 * width), share(height), groupColour(place),
					fmt.Sprintf("%s, %s: %s", name, start.Format(format), money(cost)),
				})
			}
		}
	}
	return b
}

// roundUp returns the next of 1, 2, 3, 5 and 10 times a power of ten.
func roundUp(value float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(value)))
	for _, digit := range []float64{1, 2, 3, 5} {
		if digit*power >= value {
			return digit * power
		}
	}
	return 10 * power
}
