package rules

const (
	lowerAlnum = "abcdefghijklmnopqrstuvwxyz0123456789"
	unreserved = lowerAlnum + "ABCDEFGHIJKLMNOPQRSTUVWXYZ-._~"
	hexDigits  = "0123456789ABCDEF"
)

var (
	nameBytes       = byteSet(lowerAlnum + "-._")
	unreservedBytes = byteSet(unreserved)
	// pathBytes stand for themselves in a canonical path.
	pathBytes = byteSet(unreserved + "/!$&'()*+,;=:@[]")
)

func byteSet(members string) (set [256]bool) {
	for i := range len(members) {
		set[members[i]] = true
	}
	return set
}

// queryByte reports whether c can be sent in a query as it is.
func queryByte(c byte) bool { return c > ' ' && c != '#' && c != 0x7f }

// escapeAt decodes the percent escape at s[i], if there is one.
func escapeAt(s string, i int) (byte, bool) {
	if s[i] != '%' || i+2 >= len(s) {
		return 0, false
	}
	hi, lo := unhex(s[i+1]), unhex(s[i+2])
	return hi<<4 | lo, hi|lo < 16
}

func unhex(c byte) byte {
	switch {
	case '0' <= c && c <= '9':
		return c - '0'
	case 'a' <= c|0x20 && c|0x20 <= 'f':
		return (c | 0x20) - 'a' + 10
	default:
		return 0xff
	}
}

func appendEscape(b []byte, c byte) []byte {
	return append(b, '%', hexDigits[c>>4], hexDigits[c&15])
}
