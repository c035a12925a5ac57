package pool

import (
	"os"
	"testing"
)

func TestMain(m *testing.M) {
	Shim()
	os.Exit(m.Run())
}

func TestCheck(t *testing.T) {
	for _, c := range []Confinement{Jail, Flags} {
		r, err := Check(t.Context(), Config{Confinement: c})
		if err != nil {
			t.Fatal(err, err.(interface{ Unwrap() error }).Unwrap())
		}
		t.Log(r)
	}
}
