package vault

import (
	"strings"
	"time"

	"github.com/pquerna/otp"
	"github.com/pquerna/otp/totp"

	"postern/internal/fault"
)

// TOTP returns the one-time code at a given time. The seed is base32, in any
// case and with any spaces or dashes, or an otpauth://totp/ URI.
func TOTP(seed Value, at time.Time) (Value, error) {
	// The library's errors quote their input, so none is kept as a cause.
	invalid := fault.New(fault.SecretUnavailable, "the TOTP seed is neither base32 nor an otpauth://totp/ URI for 6 to 8 digits")

	text := strings.TrimSpace(seed.Reveal())
	opts := totp.ValidateOpts{Digits: otp.DigitsSix}
	if strings.HasPrefix(strings.ToLower(text), "otpauth:") {
		key, err := otp.NewKeyFromURL(text)
		if err != nil || !strings.EqualFold(key.Type(), "totp") || key.Digits() < 6 || key.Digits() > 8 ||
			key.Algorithm() == otp.AlgorithmMD5 { // too short a digest for the library's truncation
			return Value{}, invalid
		}
		text = key.Secret()
		opts = totp.ValidateOpts{Period: uint(key.Period()), Digits: key.Digits(), Algorithm: key.Algorithm()}
	}
	text = strings.Join(strings.Fields(strings.ReplaceAll(text, "-", " ")), "")
	code, err := totp.GenerateCodeCustom(text, at, opts)
	if err != nil || text == "" {
		return Value{}, invalid
	}
	return NewValue(code), nil
}
