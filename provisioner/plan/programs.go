package plan

import (
	"cmp"
	"fmt"

	"stoker/internal/compute"
)

// followPrograms records how an engine's programs have ended. One whose engine has gone without a word of
// it has failed: it is never run again, since it may have done part of its work.
func (p *planner) followPrograms(e *Engine) {
	driver := e.find(compute.Driver)
	for i := range e.Programs {
		program := &e.Programs[i]
		if driver == nil {
			why := cmp.Or(e.Failure, p.Cluster.Termination, &compute.Termination{Message: "It was restarted."})
			program.Outcome = &compute.Outcome{Error: "Its cluster ended under it. " + why.Message}
		} else if outcome, ended := p.report(driver).Outcomes[program.ID]; ended {
			program.Outcome = &compute.Outcome{Error: fmt.Sprintf("%.4000s", outcome.Error)}
		}
	}
}

func (e *Engine) runningPrograms() (running []compute.Program) {
	for _, program := range e.Programs {
		if program.Outcome == nil {
			running = append(running, program)
		}
	}
	return running
}
