package vault

import (
	"crypto/rand"
	"math/big"

	"postern/internal/fault"
)

// A stand-in's length depends on the field alone, so it says nothing of the password.
const (
	standInChars    = 20
	minStandInChars = 6 // a shorter one could be guessed
	maxStandInChars = 1024
)

// newStandIn returns random text that passes a page's checks for upper case,
// lower case, a digit and a symbol, and that no encoding needs to escape.
func newStandIn(input Input) (string, error) {
	const upper, lower, digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZ", "abcdefghijklmnopqrstuvwxyz", "0123456789"
	n := max(standInChars, input.MinLen)
	if input.MaxLen > 0 {
		n = min(n, input.MaxLen)
	}
	if n < max(minStandInChars, input.MinLen) || n > maxStandInChars {
		return "", fault.New(fault.SecretNotAllowed, "the field's length limits leave no room for a stand-in of %d to %d characters", minStandInChars, maxStandInChars).
			WithHint(`give the secret mode = "direct"`)
	}
	classes := []string{upper, lower, digits, "-"}
	text := make([]byte, n)
	for i := range text {
		class := upper + lower + digits
		if i < len(classes) {
			class = classes[i]
		}
		pick, err := rand.Int(rand.Reader, big.NewInt(int64(len(class))))
		if err != nil {
			return "", err
		}
		text[i] = class[pick.Int64()]
	}
	return string(text), nil
}
