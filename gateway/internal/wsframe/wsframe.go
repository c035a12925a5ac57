// Package wsframe rewrites the messages that a WebSocket server sends, frame
// by frame (RFC 6455), on a connection that has no extensions.
package wsframe

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"
)

// The errors of [Rewrite] that are not those of its reader or writer.
var (
	ErrTooLarge  = errors.New("wsframe: message too large")
	ErrMalformed = errors.New("wsframe: malformed frame")
)

const (
	finalBit     = 0x80
	reservedBits = 0x70
	opcodeBits   = 0x0f
	controlBit   = 0x08
	maskBit      = 0x80

	opContinuation = 0

	maxShortLength = 125 // and the most that a control frame holds
	length16       = 126
	length64       = 127
)

// Rewrite copies frames from src to dst until src fails or ends. It puts each
// message of at most limit bytes together, so that edit sees all of it however
// it was split, and sends what edit returns as one frame. Control frames go
// through edit too, and are not delayed by a message under way.
func Rewrite(dst io.Writer, src io.Reader, limit int, edit func(payload []byte) []byte) error {
	in := bufio.NewReader(src)
	var (
		message   bytes.Buffer
		messageOp byte // opContinuation between messages
	)
	for {
		first, length, err := readHeader(in)
		if err != nil {
			return err
		}
		op, final := first&opcodeBits, first&finalBit != 0
		if op&controlBit != 0 {
			if !final || length > maxShortLength {
				return ErrMalformed
			}
			payload := make([]byte, length)
			if _, err := io.ReadFull(in, payload); err != nil {
				return err
			}
			payload = edit(payload)
			if err := writeFrame(dst, op, payload[:min(len(payload), maxShortLength)]); err != nil {
				return err
			}
			continue
		}

		if (op == opContinuation) == (messageOp == opContinuation) {
			return ErrMalformed
		}
		if length > uint64(limit-message.Len()) {
			return ErrTooLarge
		}
		if _, err := io.CopyN(&message, in, int64(length)); err != nil {
			return err
		}
		if messageOp |= op; final {
			if err := writeFrame(dst, messageOp, edit(message.Bytes())); err != nil {
				return err
			}
			message, messageOp = bytes.Buffer{}, opContinuation
		}
	}
}

func readHeader(in io.Reader) (first byte, length uint64, err error) {
	var b [8]byte
	if _, err := io.ReadFull(in, b[:2]); err != nil {
		return 0, 0, err
	}
	first, length = b[0], uint64(b[1])
	switch {
	case first&reservedBits != 0, length&maskBit != 0:
		err = ErrMalformed
	case length == length16:
		_, err = io.ReadFull(in, b[:2])
		length = uint64(binary.BigEndian.Uint16(b[:]))
	case length == length64:
		_, err = io.ReadFull(in, b[:])
		length = binary.BigEndian.Uint64(b[:])
	}
	return first, length, err
}

func writeFrame(dst io.Writer, op byte, payload []byte) error {
	frame := append(make([]byte, 0, 10+len(payload)), finalBit|op)
	switch n := len(payload); {
	case n <= maxShortLength:
		frame = append(frame, byte(n))
	case n <= math.MaxUint16:
		frame = binary.BigEndian.AppendUint16(append(frame, length16), uint16(n))
	default:
		frame = binary.BigEndian.AppendUint64(append(frame, length64), uint64(n))
	}
	_, err := dst.Write(append(frame, payload...))
	return err
}
