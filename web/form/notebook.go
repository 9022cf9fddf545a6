package form

import (
	"bytes"
	"encoding/json"
	"io"

	"stoker/internal/compute"
	"stoker/internal/fault"
)

// MaxNotebook is the largest notebook that the page opens and saves.
const MaxNotebook = 15 << 20

// EmptyNotebook is the content of a new one.
const EmptyNotebook = `{"cells": [], "metadata": {"kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"}}, "nbformat": 4, "nbformat_minor": 5}`

// ReadNotebook returns a notebook's JSON, if the page can show it.
func ReadNotebook(content io.Reader) (json.RawMessage, error) {
	text, err := io.ReadAll(io.LimitReader(content, MaxNotebook+1))
	if err != nil {
		return nil, err
	}
	if len(text) > MaxNotebook {
		return nil, fault.New(fault.Invalid, "The notebook is over %d MiB. Clear its outputs.", MaxNotebook>>20)
	}
	if text = bytes.TrimPrefix(text, []byte("\uFEFF")); len(bytes.TrimSpace(text)) == 0 {
		return json.RawMessage(EmptyNotebook), nil
	}
	var notebook struct {
		Cells []struct {
			Type    string     `json:"cell_type"`
			Outputs []struct{} `json:"outputs"`
		} `json:"cells"`
	}
	err = json.Unmarshal(text, &notebook)
	if malformed := compute.Malformed(text, err); malformed != nil {
		return nil, fault.New(fault.Invalid, "This notebook cannot be opened. %v Download it to mend that.", malformed)
	}
	if err != nil || notebook.Cells == nil {
		return nil, fault.New(fault.Invalid, "This is not a Jupyter notebook of format 4: it must be JSON, with a list of cells. Download it to see what it is.")
	}
	return text, nil
}
