# Every function whose result is the same each time. Results land in `meta` as JSON.
locals {
  letters = split(",", "a,b,c")
  time    = "2018-01-02T13:04:05Z"

  results = {
    abs      = [abs(-2), abs("1.5")]
    ceil     = [ceil(1.2), ceil(-1.2), ceil(3)]
    floor    = [floor(1.8), floor(-1.2)]
    log      = [log(8, 2), log(1000, 10), log(2, 4)]
    max      = [max(1, "3", 2), max([1.5, 2]...)]
    min      = min(3, -1)
    parseint = [parseint("-ff", 16), parseint("Zz", 62), parseint("+0101", 2), parseint("FF", 16)]
    pow      = [pow(2, 10), pow(2, 0.5), pow(2, 100), pow(2, -2)]
    signum   = [signum(-2), signum(0), signum(9)]

    chunklist       = [chunklist([1, "a", 3], 2), chunklist([1, 2], 0), chunklist([], 2)]
    coalesce        = [coalesce("", "a"), coalesce(null, 1, "a"), coalesce(null, [1])]
    coalescelist    = coalescelist([], [1, "a"], [2])
    compact         = compact(["a", "", null, 1])
    concat          = [concat([1], ["a"], local.letters), concat(range(2), local.letters)]
    contains        = [contains([1], "1"), contains(local.letters, "b"), contains([[1]], [1])]
    distinct        = [distinct([1, "1", 2, 1]), distinct([[1], [1], [2]])]
    element         = [element([1, 2], 3), element([1, 2], -1)]
    flatten         = flatten([[1, [2]], null, setunion(["a"]), { a = [1] }])
    index           = [index(["a", "b"], 1), index(convert({ a = 1 }, map(number)), "a")]
    keys            = [keys({ b = 1, a = 2 }), keys({ a = 1 }) == ["a"]]
    length          = [length([]), length(local.letters), length(convert({ a = 1 }, map(any)))]
    lookup          = [lookup({ a = 1 }, "a", 2), lookup(convert({ a = "x" }, map(string)), "b", 1)]
    merge           = [merge({ a = 1, b = 1 }, null, { b = "x" }), merge()]
    range           = [range(3), range(3, 0), range(0, 1, 0.25), range(1, 8, 3), range(0)]
    reverse         = reverse("abc")
    setintersection = setintersection([1, 2, 3], ["2", "3"], [3, 2, 9])
    setproduct      = [setproduct([1, "a"], ["b"]), setproduct(setunion([2, 1]), ["b", "a"])]
    setunion        = [setunion([10, 9, 1.5]), setunion([true], [false]), setunion([[2], [1]], [])]
    slice           = [slice([1, "a", 3], 1, 3), slice(local.letters, 0, 0)]
    sort            = sort([10, 9, "a", "B", "é"])
    values          = values({ b = 1, a = "x" })
    zipmap          = zipmap(["a", 1], [1, "x"])

    chomp      = chomp("a\n\r\n\n")
    indent     = indent(2, "a\nb\n")
    join       = join(",", [1, true], local.letters)
    lower      = lower("ABC İΣ")
    replace    = [replace("a.b.c", ".", "-"), replace("abc", "/b/", "x"), replace("abc", "", "x")]
    split      = [split("", "abc"), split(",", ""), split(", ", "a, b,c")]
    strlen     = [strlen("abc"), strlen("é👨‍👩‍👧🇩🇪"), strlen("a\r\n")]
    strrev     = strrev("ab👨‍👩‍👧")
    substr     = [for at in [[1, 3], [-3, -1], [1, 0], [-9, 2], [9, 2]] : substr("héllo", at...)]
    title      = title("hello wORLD-x_y o'n 1a é.b éa")
    trim       = trim("abcba", "ab")
    trimprefix = trimprefix("aab", "a")
    trimspace  = trimspace(" \ta b\n")
    trimsuffix = trimsuffix("abb", "b")
    upper      = upper("abc ßǆ")
    regex_replace = [
      regex_replace("abc", "(?P<n>b)", "[$1|$${n}|$1x|$$|$n|$0|$]"),
      regex_replace("baaac", "a*", "-"),
      regex_replace("é1ü22", "\\d+", "<$0>"),
      regex_replace("aa", "^a", ""),
      regex_replace("éü", "", "-"),
    ]

    format = [
      format("%v %v %v %v %#v %q %t %%", 1.5, "a", [1, "a"], { a = 1 }, "s", "q\"", true),
      format("%5d|%-5d|%05d|%+d|% d|%x|%X|%o|%b|%#x|%.3d", 1, 2, -3, 4, 5, 255, 255, 8, 5, 255, 7),
      format("%f|%.2f|%8.3f|%e|%E|%08.2f|%.0f", 1.5, 2.345, 3.1, 12345.678, 0.00012, -1.5, 2.5),
      format("%g|%G|%g|%.3g|%.3g|%g|%e", 1e21, 1e-7, 123456789, 1234.5, 100, 0, 0),
      format("%5s|%-5s|%.2s|%05s|%5v|%.2q|%3s", "a", "b", "cdef", "x", "v", "abc", "é"),
      format("%[2]s %s %[1]s", "a", "b", "c"),
      format("%v %v %v %v %v %s", 100000, 1000000, 0.00001, -20, null, 1000000),
    ]
    formatlist = [formatlist("%s-%s", ["a", "b"], "x"), formatlist("%s", "x"), formatlist("%s", [])]

    formatdate = [
      formatdate("YYYY YY MMMM MMM MM M DD D EEEE EEE hh h HH H AA aa mm m ss s", local.time),
      formatdate("ZZZZZ ZZZZ ZZZ Z 'at' '' 'o''clock'", local.time),
      formatdate("ZZZZZ ZZZZ ZZZ Z H aa", "2018-01-02T00:04:05.5-08:00"),
    ]
    timeadd = [timeadd(local.time, "36h"), timeadd("2018-01-02T00:04:05.7+02:00", "-1.5h")]

    base64decode = base64decode("w6k=")
    base64encode = base64encode("é")
    csvdecode    = csvdecode("a,b\n1,\"x,y\"\n\n2,3")
    jsondecode   = jsondecode("{\"a\": [1.50, null, 1e3, true, \"\\ud83d\\ude00\"]}")
    urlencode    = urlencode("a b/é~*")
    yamldecode = [
      yamldecode("[yes, No, on, ~, 0x1f, 0o17, 017, 1_000, 1e3, 1:30, y, '1', .5, +1, 0b11]"),
      yamldecode("a: &x {b: 1}\nc: *x\nd:\n  <<: *x\n  e: !!str 1\n1: |\n  text\n"),
      yamldecode("- 2001-01-02\n- 2001-12-14t21:59:43.10-05:00\n-\n"),
    ]
    yamlencode = [
      yamlencode({ a = [1, "x", { b = null, c = [] }, [1, [2]]], d = {}, f = true, g = 1.5 }),
      yamlencode({ kept = "a\nb\n", cut = "a\nb", nested = { list = ["é", "\"\t"] } }),
      yamlencode({ long = join(" ", [for n in range(40) : "word${n}"]) }),
      [for value in ["a", "", 1, null, [], ["a \nb", "a\tb\n", " a\nb", "a\n\n"], "a\nb\n"] : yamlencode(value)],
    ]

    md5    = md5("é")
    sha1   = sha1("a")
    sha256 = sha256("a")
    sha512 = sha512("a")
    uuidv5 = [uuidv5("dns", "a"), uuidv5("6ba7b811-9dad-11d1-80b4-00c04fd430c8", "a")]

    cidrhost    = [cidrhost("10.0.0.7/24", -1), cidrhost("fd00::/64", 17)]
    cidrnetmask = cidrnetmask("10.0.0.0/12")
    cidrsubnet  = [cidrsubnet("10.1.0.0/16", 4, 15), cidrsubnet("fd00::/48", 16, 10)]
    cidrsubnets = cidrsubnets("10.1.0.0/16", 4, 4, 8, 4)

    abspath    = [abspath("/a/../b/"), basename(abspath("."))]
    basename   = [for path in ["", "/", "a/b/", "a/b.c"] : basename(path)]
    dirname    = [for path in ["", "a", "/a", "/a/../b/c/", "a/b"] : dirname(path)]
    file       = file("files/app.conf")
    filebase64 = filebase64("files/conf/ports.csv")
    fileexists = [fileexists("files/app.conf"), fileexists("files/absent")]
    pathexpand = [pathexpand("a/~"), pathexpand("~/a") == "~/a"]
    fileset = [
      fileset("files", "**"),
      fileset("files", "*"),
      fileset("files", "*/*.{yaml,c?v}"),
      fileset(".", "files/**/[a-l]*.*"),
      fileset("absent", "*"),
    ]

    can = [can(1), can([][0])]
    try = [try([][0], {}.a, "last"), try(null, 1)]
    convert = [
      convert("1", number),
      convert("true", bool),
      convert([1, "a", 1], set(string)),
      convert([1, "a"], list(any)),
      convert([1, "2"], tuple([string, number])),
      convert({ a = 1, b = 2 }, object({ a = string })),
      convert({ a = [1] }, map(list(string))),
    ]
  }
}

job "functions" {
  meta = { for name, result in local.results : name => jsonencode(result) }
}
