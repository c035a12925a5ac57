package third_party_queries_test

import data.postern

refused(given) if {
	some found in postern.deny with input as given
	found.code == "url_too_long"
}

text(n) := concat("", ["x" | some _ in numbers.range(1, n)])

request(host, path, query) := {"stage": "request", "request": {"host": host, "path": text(path), "query": text(query)}}

test_up_to_the_limits_passes if not refused(request("cdn.test", 256, 128))

test_a_long_query_is_refused if refused(request("cdn.test", 1, 129))

test_a_long_path_is_refused if refused(request("cdn.test", 257, 1))

test_a_first_party_has_no_limit[host] if {
	some host in ["example.com", "shop.example.com"]
	not refused(request(host, 500, 500))
}

test_a_lookalike_is_a_third_party[host] if {
	some host in ["badexample.com", "example.com.bad.test"]
	refused(request(host, 1, 500))
}
