package logs

import (
	"archive/tar"
	"cmp"
	"errors"
	"io"
)

// WriteEventLogs writes those of an engine and of its tasks' applications, as a tar archive.
func (a *Archive) WriteEventLogs(out io.Writer, clusterID, engineID string) error {
	logs, err := a.nodeLogs(EventLog(clusterID, engineID))
	archive := tar.NewWriter(out)
	for _, log := range logs {
		if err != nil || !log.isEventLog() {
			continue
		}
		var content io.ReadCloser
		if content, err = a.Open(log.Ref, 0, log.End); err == nil {
			err = archive.WriteHeader(&tar.Header{Name: log.Name, Size: log.End - log.Start})
			_, copyErr := io.Copy(archive, content)
			err = errors.Join(err, copyErr, content.Close())
		}
	}
	return cmp.Or(err, archive.Close())
}
