package spark

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/parquet/variant"

	"stoker/internal/compute"
)

// sqlTypes gives, for each of Arrow's types, Databricks' name for it and its spelling in SQL.
var sqlTypes = map[arrow.Type][2]string{
	arrow.BOOL: {"BOOLEAN", "BOOLEAN"}, arrow.INT8: {"BYTE", "TINYINT"}, arrow.INT16: {"SHORT", "SMALLINT"}, arrow.INT32: {"INT", "INT"},
	arrow.INT64: {"LONG", "BIGINT"}, arrow.FLOAT32: {"FLOAT", "FLOAT"}, arrow.FLOAT64: {"DOUBLE", "DOUBLE"}, arrow.DATE32: {"DATE", "DATE"},
	arrow.BINARY: {"BINARY", "BINARY"}, arrow.LARGE_BINARY: {"BINARY", "BINARY"}, arrow.NULL: {"NULL", "VOID"},
	arrow.DURATION: {"INTERVAL", "INTERVAL DAY TO SECOND"}, arrow.INTERVAL_MONTHS: {"INTERVAL", "INTERVAL YEAR TO MONTH"},
	arrow.INTERVAL_MONTH_DAY_NANO: {"INTERVAL", "INTERVAL"},
}

func columnsOf(schema *arrow.Schema) (columns []compute.Column) {
	for position, f := range schema.Fields() {
		column := describe(f.Type)
		column.Name, column.Position = f.Name, position
		columns = append(columns, column)
	}
	return columns
}

func describe(kind arrow.DataType) (c compute.Column) {
	switch kind := kind.(type) {
	case *arrow.Decimal128Type:
		c = compute.Column{TypeName: "DECIMAL", TypeText: fmt.Sprintf("DECIMAL(%d,%d)", kind.Precision, kind.Scale), Precision: kind.Precision, Scale: kind.Scale}
	case *arrow.TimestampType:
		c.TypeName, c.TypeText = "TIMESTAMP", "TIMESTAMP"+map[bool]string{true: "_NTZ"}[kind.TimeZone == ""]
	case *arrow.MapType:
		c.TypeName, c.TypeText = "MAP", "MAP<"+describe(kind.KeyType()).TypeText+", "+describe(kind.ItemType()).TypeText+">"
	case *arrow.ListType:
		c.TypeName, c.TypeText = "ARRAY", "ARRAY<"+describe(kind.Elem()).TypeText+">"
	case *arrow.StructType:
		if isVariant(kind) {
			return compute.Column{TypeName: "STRING", TypeText: "VARIANT"}
		}
		var fields []string
		for _, f := range kind.Fields() {
			fields = append(fields, f.Name+": "+describe(f.Type).TypeText)
		}
		c.TypeName, c.TypeText = "STRUCT", "STRUCT<"+strings.Join(fields, ", ")+">"
	default:
		names, known := sqlTypes[kind.ID()]
		if c.TypeName, c.TypeText = names[0], names[1]; !known {
			c.TypeName, c.TypeText = "STRING", "STRING"
		}
	}
	return c
}

// cell returns a value as text, or nil for NULL. An array, a map or a struct is JSON.
func cell(column arrow.Array, i int) *string {
	switch value := nested(column, i).(type) {
	case json.RawMessage:
		return new(string(value))
	case string:
		return &value
	}
	return nil
}

// nested returns nil, a string, or the JSON of a value that holds others.
func nested(column arrow.Array, i int) any {
	if column.IsNull(i) || column.DataType().ID() == arrow.NULL {
		return nil
	}
	var parts [][]byte
	member := func(name string, value any) {
		parts = append(parts, bytes.Join([][]byte{quote(name), quote(value)}, []byte(":")))
	}
	brackets := "{}"
	switch column := column.(type) {
	case *array.Map:
		for at, end := column.ValueOffsets(i); at < end; at++ {
			member(*cell(column.Keys(), int(at)), nested(column.Items(), int(at)))
		}
	case *array.Struct:
		if isVariant(column.DataType().(*arrow.StructType)) {
			return variantJSON(column, i)
		}
		for position, f := range column.DataType().(*arrow.StructType).Fields() {
			member(f.Name, nested(column.Field(position), i))
		}
	case *array.List:
		brackets = "[]"
		for at, end := column.ValueOffsets(i); at < end; at++ {
			parts = append(parts, quote(nested(column.ListValues(), int(at))))
		}
	default:
		return scalar(column, i)
	}
	return json.RawMessage(brackets[:1] + string(bytes.Join(parts, []byte(","))) + brackets[1:])
}

// isVariant knows the struct that Spark sends a VARIANT as.
func isVariant(kind *arrow.StructType) bool {
	return kind.NumFields() == 2 && kind.Field(1).Metadata.FindKey("variant") >= 0
}

func variantJSON(column *array.Struct, i int) any {
	part := func(position int) []byte { return column.Field(position).(interface{ Value(int) []byte }).Value(i) }
	value, err := variant.New(part(1), part(0))
	if err != nil {
		return err.Error()
	}
	return json.RawMessage(quote(exact(value.Value())))
}

// exact spells a variant's dates and times, which would otherwise be numbers.
func exact(value any) any {
	switch value := value.(type) {
	case variant.ObjectValue:
		members := map[string]any{}
		for name, member := range value.Values() {
			members[name] = exact(member.Value())
		}
		return members
	case variant.ArrayValue:
		items := []any{}
		for item := range value.Values() {
			items = append(items, exact(item.Value()))
		}
		return items
	case arrow.Date32:
		return value.FormattedString()
	case arrow.Timestamp:
		return value.ToTime(arrow.Microsecond)
	}
	return value
}

func quote(value any) []byte {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return bytes.TrimSpace(text.Bytes())
}

func scalar(column arrow.Array, i int) string {
	switch column := column.(type) {
	case *array.Float32:
		return fraction(float64(column.Value(i)), 32)
	case *array.Float64:
		return fraction(column.Value(i), 64)
	case *array.Decimal128:
		scale := column.DataType().(*arrow.Decimal128Type).Scale
		return new(big.Rat).SetFrac(column.Value(i).BigInt(), new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil)).FloatString(int(scale))
	case *array.Timestamp:
		at, layout := time.UnixMicro(int64(column.Value(i))).UTC(), "2006-01-02T15:04:05.000"
		if at.Nanosecond()%int(time.Millisecond) != 0 {
			layout += "000"
		}
		return at.Format(layout) + map[bool]string{false: "Z"}[column.DataType().(*arrow.TimestampType).TimeZone == ""]
	case *array.Duration:
		return "PT" + strconv.FormatFloat(float64(column.Value(i))/1e6, 'f', -1, 64) + "S"
	case *array.MonthInterval:
		return fmt.Sprintf("P%dM", column.Value(i))
	}
	return column.ValueStr(i)
}

// fraction keeps a whole number's point, as Spark does.
func fraction(value float64, bits int) string {
	size := math.Abs(value)
	if math.IsInf(value, 0) {
		return map[bool]string{true: "-"}[value < 0] + "Infinity"
	} else if size >= 1e21 || size < 1e-6 && size != 0 {
		return strconv.FormatFloat(value, 'E', -1, bits)
	}
	return strconv.FormatFloat(value, 'f', -1, bits) + map[bool]string{true: ".0"}[value == math.Trunc(value)]
}
