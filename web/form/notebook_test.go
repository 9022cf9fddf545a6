package form

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestANotebookOpensOrSaysWhyNot(t *testing.T) {
	document, err := ReadNotebook(strings.NewReader("\uFEFF{\r\n\"cells\": []\r\n}"))
	require.NoError(t, err)
	require.JSONEq(t, `{"cells": []}`, string(document))

	for text, refusal := range map[string]string{
		"{\"cells\": [],\n\"metadata\": {\"loss\": NaN}}": "malformed on line 2",
		`{"worksheets": [], "nbformat": 3}`:               "not a Jupyter notebook of format 4",
		EmptyNotebook + strings.Repeat(" ", MaxNotebook):  "over 15 MiB",
	} {
		_, err := ReadNotebook(strings.NewReader(text))
		require.ErrorContains(t, err, refusal)
	}
}
