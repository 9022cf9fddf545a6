package spark

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow/ipc"
	"google.golang.org/protobuf/encoding/protowire"

	"stoker/internal/compute"
)

// Execute runs a statement, and writes its rows in chunks.
func (s *Session) Execute(ctx context.Context, query compute.Query, out io.Writer) (compute.Result, error) {
	const commandResult, arrowBatch, limit = 5, 2, 8
	relation, err := s.prepare(ctx, query)
	if err == nil { // a command is carried out by this; a query only comes back as a plan
		err = s.stream(ctx, "ExecutePlan", asCommand(relation), func(message []byte) error {
			if plan := Within(message, commandResult, 1); plan != nil {
				relation = plan
			}
			return nil
		})
	}
	if err != nil {
		return compute.Result{}, err
	}
	w := &resultWriter{
		out: out, mostRows: min(cmp.Or(query.RowLimit, math.MaxInt64), compute.MaxResultRows), mostBytes: min(cmp.Or(query.ByteLimit, math.MaxInt64), compute.MaxResultBytes),
	}
	err = s.stream(ctx, "ExecutePlan", asRoot(field(limit, field(1, relation), varint(2, w.mostRows+1))), func(message []byte) error {
		return w.addBatch(Within(message, arrowBatch, 2))
	})
	if w.Truncated = errors.Is(err, errFull); w.Truncated && query.RowLimit+query.ByteLimit > 0 {
		err = nil
	}
	return w.finish(err)
}

// prepare enters the query's catalog and schema, and returns its relation.
func (s *Session) prepare(ctx context.Context, query compute.Query) ([]byte, error) {
	const namedArguments, key, value, literalExpression = 4, 1, 2, 1
	for _, scope := range [][2]string{{"set catalog", query.Catalog}, {"use schema", query.Schema}} {
		if name := strings.Trim(scope[1], "`"); name != "" {
			if err := s.Submit(ctx, scope[0]+" `"+strings.ReplaceAll(name, "`", "``")+"`"); err != nil {
				return nil, err
			}
		}
	}
	var arguments [][]byte
	for _, parameter := range query.Parameters {
		encoded, err := Literal(parameter)
		if err != nil {
			return nil, err
		}
		arguments = append(arguments, field(namedArguments, field(key, []byte(parameter.Name)), field(value, field(literalExpression, encoded))))
	}
	return sqlRelation(query.Text, arguments...), nil
}

// Literal encodes a parameter's value, or says why it is not one of its type.
func Literal(p compute.QueryParameter) (encoded []byte, err error) {
	const null, boolean, float, double, decimal, text, date, timestamp = 1, 3, 10, 11, 12, 13, 16, 17
	if p.Value == nil {
		return field(null, field(1)), nil
	}
	value := strings.TrimSpace(*p.Value)
	kind, digits, _ := strings.Cut(strings.ToUpper(cmp.Or(p.Type, "STRING")), "(")
	switch kind {
	case "STRING":
		encoded = field(text, []byte(*p.Value))
	case "BOOLEAN":
		var truth bool
		truth, err = strconv.ParseBool(value)
		encoded = varint(boolean, map[bool]int64{true: 1}[truth])
	case "TINYINT", "SMALLINT", "INT", "INTEGER", "BIGINT", "LONG":
		bytesLog := map[string]int{"TINYINT": 0, "SMALLINT": 1, "INT": 2, "INTEGER": 2, "BIGINT": 3, "LONG": 3}[kind]
		var number int64
		number, err = strconv.ParseInt(value, 10, 8<<bytesLog)
		encoded = varint([]protowire.Number{4, 5, 6, 7}[bytesLog], number)
	case "FLOAT", "DOUBLE":
		var fraction float64
		if fraction, err = strconv.ParseFloat(value, 64); kind == "FLOAT" {
			encoded = binary.LittleEndian.AppendUint32(protowire.AppendTag(nil, float, protowire.Fixed32Type), math.Float32bits(float32(fraction)))
		} else {
			encoded = binary.LittleEndian.AppendUint64(protowire.AppendTag(nil, double, protowire.Fixed64Type), math.Float64bits(fraction))
		}
	case "DECIMAL":
		var precision, scale int8
		if !plainDecimal.MatchString(value) {
			err = strconv.ErrSyntax
		} else if given, _ := fmt.Sscanf(digits, "%d,%d", &precision, &scale); given > 0 {
			exact, _ := new(big.Rat).SetString(value)
			value = exact.FloatString(int(scale))
		}
		encoded = field(decimal, field(1, []byte(value)))
	case "DATE":
		var day time.Time
		day, err = time.Parse(time.DateOnly, value)
		encoded = varint(date, day.Unix()/(24*60*60))
	case "TIMESTAMP":
		var at time.Time
		if value = strings.Replace(value, " ", "T", 1); !zoned.MatchString(value) {
			value += "Z"
		}
		at, err = time.Parse(time.RFC3339, value)
		encoded = varint(timestamp, at.UnixMicro())
	default:
		return nil, fmt.Errorf("the parameter %.80s has the type %.40s; send it as a STRING, and cast it in the statement", p.Name, p.Type)
	}
	if err != nil {
		return nil, fmt.Errorf("the parameter %.80s is not of the type %s: %.80q", p.Name, kind, *p.Value)
	}
	return encoded, nil
}

var (
	zoned        = regexp.MustCompile(`(Z|[+-]\d\d:\d\d)$`)
	plainDecimal = regexp.MustCompile(`^[+-]?(\d{1,38}\.?|\d{0,38}\.\d{1,38})$`)
)

var errFull = fmt.Errorf("the result is over %d rows or %d MiB; set row_limit to get its start, or write it to a table", compute.MaxResultRows, compute.MaxResultBytes>>20)

// A chunk is closed at either of these.
const (
	chunkRows  = 20_000
	chunkBytes = 2 << 20
)

type resultWriter struct {
	compute.Result
	out                 io.Writer
	mostRows, mostBytes int64

	open compute.ResultChunk
	text []byte
}

func (w *resultWriter) addBatch(batch []byte) error {
	if batch == nil {
		return nil
	}
	reader, err := ipc.NewReader(bytes.NewReader(batch))
	if err != nil {
		return err
	}
	defer reader.Release()
	w.Columns = columnsOf(reader.Schema())
	for reader.Next() {
		record := reader.RecordBatch()
		row := make(compute.Row, record.NumCols())
		for i := range int(record.NumRows()) {
			for position, column := range record.Columns() {
				row[position] = cell(column, i)
			}
			if err := w.add(row); err != nil {
				return err
			}
		}
	}
	return reader.Err()
}

func (w *resultWriter) add(row compute.Row) error {
	const punctuation = 2
	text, _ := json.Marshal(row)
	switch size := int64(len(w.text) + len(text) + punctuation); {
	case w.open.FirstRow+w.open.Rows == w.mostRows || w.open.Offset+size > w.mostBytes:
		return errFull
	case size > compute.MaxChunkBytes:
		return fmt.Errorf("a row is over %d MiB", (compute.MaxChunkBytes-chunkBytes)>>20)
	}
	w.text = append(append(w.text, ','), text...)
	if w.open.Rows++; w.open.Rows == chunkRows || len(w.text) >= chunkBytes {
		return w.closeChunk()
	}
	return nil
}

func (w *resultWriter) closeChunk() error {
	w.text[0], w.open.Bytes = '[', int64(len(w.text)+1)
	_, err := w.out.Write(append(w.text, ']'))
	w.Chunks, w.text = append(w.Chunks, w.open), w.text[:0]
	w.open = compute.ResultChunk{FirstRow: w.open.FirstRow + w.open.Rows, Offset: w.open.Offset + w.open.Bytes}
	return err
}

func (w *resultWriter) finish(err error) (compute.Result, error) {
	if err == nil && w.open.Rows > 0 {
		err = w.closeChunk()
	}
	return w.Result, err
}
