package jobs

import (
	"errors"
	"io"
	"strings"

	"stoker/internal/compute"
	"stoker/internal/fault"
	"stoker/internal/job"
	"stoker/provisioner/logs"
)

// The most that is kept of an attempt's log, from its end, and of a notebook's result.
const (
	keptLog    = 256 << 10
	keptResult = 5 << 20
)

// readOutput reads an attempt's output from its cluster's logs.
func readOutput(archive *logs.Archive, a job.Attempt) (output job.Output, err error) {
	read := func(name string, most int64) (text string, cut bool) {
		ref := logs.Ref{ClusterID: a.ClusterID, EngineID: a.EngineID, Node: string(compute.Driver), Name: name}
		log, statErr := archive.Stat(ref)
		if a.EngineID == "" || fault.Is(statErr, fault.NotFound) {
			return "", false
		}
		from := max(log.Start, log.End-most)
		reader, openErr := archive.Open(ref, from, log.End)
		if err = errors.Join(err, statErr, openErr); openErr != nil {
			return "", false
		}
		defer reader.Close()
		content, readErr := io.ReadAll(reader)
		err = errors.Join(err, readErr)
		return strings.ToValidUTF8(string(content), "\uFFFD"), from > 0
	}
	output.Log, output.Truncated = read(compute.ProgramLog(a.ID), keptLog)
	output.Result, _ = read(compute.ProgramResult(a.ID), keptResult) // a notebook refuses a longer one
	return output, err
}
