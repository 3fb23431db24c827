# Every kind of expression. Each result lands in `meta` as JSON, so that its type shows.
locals {
  ports = [{ name = "http", to = [80, 8080] }, { name = "admin", to = [9000, 9001] }]

  numbers = {
    literals   = [0, 007, 1.50, 1e3, 1.e2, 2.5E-3, 1e30, 123456789012345678901234567890]
    precedence = [1 + 2 * 3, (1 + 2) * 3, 10 - 3 - 2, 100 / 10 / 5, -2 * -3, 2 * 3 % 4, 1 - -1]
    fractions  = [1 / 3, 2 / 3, 1 / 3 * 3, 0.1 + 0.2, 1.1 * 3, 1.1 * 1.1, 7 / 2, 1e200 * 3]
    rounding   = [floor(100 * 1.1), ceil(100 * 1.1), floor(0.7 * 10), ceil(300 * 0.07), 0.1 * 3 == 0.3]
    remainders = [5 % 3, -5 % 3, 5 % -3, 5.5 % 2, 1 % 0.3]
    from_text  = ["1" + "2", "1e2" + "+2", "-.5" * 4, "10" > "9"]
  }

  logic = {
    order    = [1 < 2, 2 <= 2, 3 > 4, 4 >= 5, 1 < 2 == true, !(1 == 1), !"true", !"0"]
    and_or   = [true || false && false, (true || false) && false, !true || true, "true" && "1"]
    equality = [1 == 1.0, "1" == 1, true == 1, null == null, "a" != null, [1, [2]] == [1, [2]]]
    kinds    = [split(",", "a") == ["a"], { a = 1 } == { a = 1 }, { a = 1 } == { a = "1" }]
    composed = "e\u0301" == "\u00e9"
  }

  conditionals = {
    chained   = false ? "a" : false ? "b" : "c"
    unified   = [true ? 1 : "a", true ? true : "a", true ? null : 1, false ? "a" : null]
    tuples    = [true ? [1] : ["a", "b"], true ? [1, "a"] : [], true ? [1, true] : ["a", false]]
    objects   = [true ? { a = 1 } : { b = "x" }, true ? { a = 1, b = 2 } : { a = "x", b = 3 }]
    unnoticed = true ? 1 : [][0]
  }

  collections = {
    keys = { b = 1, "a b" = 2, ("c${1}") = 3, 4 = 4, null = 5, for = 6, d : 7, b = 8 }
    lines = {
      a = 1,

      b = [
        1, # one
        /* two */ 2,
      ]
      c = (
        1 +
        2
      )
    }
    indexes = [[1, 2][1], [1, 2]["1"], { a = 1 }["a"], { 1 = 2 }[1], local.ports.0.name]
    dynamic = local.ports[length(local.ports) - 1]["to"][0]
  }

  loops = {
    items    = [for port in local.ports : upper(port.name)]
    indexed  = [for n, port in local.ports : "${n}:${port.name}" if n > 0]
    sorted   = [for key, value in { b = 1, a = 2, B = 3 } : [key, value]]
    of_a_set = [for key, value in setunion(["b", "a"], [10, 9]) : [key, value]]
    inverted = { for key, value in { b = 1, a = 2 } : value => key }
    grouped  = { for word in ["ab", "ba", "ac"] : substr(word, 0, 1) => word... if word != "" }
    nested   = [for x in [1, 2] : [for x in [x, x * 10] : x]]
    spread   = merge([for port in local.ports : { (port.name) = port.to[0] }]...)
    over_lines = {
      for port in local.ports :
      port.name => port.to
      if true
    }
  }

  splats = {
    full   = [local.ports[*].name, local.ports[*].to[0], local.ports[*].to[*]]
    older  = [local.ports.*.name, local.ports.*.to[0], local.ports.*.to.0]
    single = [null[*], "a"[*], { a = 1 }[*].a, setunion([2, 1])[*]]
  }

  strings = {
    escapes    = "\t\n\r\"\\ \u00e9 \U0001F600 <&> \u2028"
    literal    = "$${a} $$ $$${b} %%{c} %% % $ $a$${b} # // /*"
    values     = "${1} ${true} ${1.5} ${"a${"b"}"}"
    unwrapped  = ["${[1]}", "${1}", "${1}${""}", "%{if true}${1}%{endif}"]
    stripped   = ["a \n ${~ 1 ~} \n b", "a ${1 ~} $ b $ ${~ 1}", " %{~ if true ~} a %{~ endif ~} "]
    directives = "%{for n, p in local.ports}%{if n > 0}, %{else}>%{endif}${p.name}%{endfor}"
  }

  heredocs = {
    plain    = <<EOF
  a \n "b" $${c}
${1}EOF
EOF
    empty    = <<EOF
EOF
    indented = <<-EOF
      a

        b ${1}
      ${"x"}
      EOF
    least    = <<-EOF
        a
      ${"x"}
    EOF
    looped   = <<-EOF
      upstream {
      %{ for port in local.ports ~}
        server ${port.name};
      %{ endfor ~}
      }
      EOF
    before   = <<-EOF
      a
      %{~ if true }
      b
      %{~ endif }
      EOF
    argument = trimspace(<<-EOF
      ${join("\n", [
        for port in local.ports : port.name
      ])}
      EOF
    )
  }

  run_time = {
    plain    = ["${node.unique.name}", "${attr.kernel.name}-${meta.my-key}", "${NOMAD_PORT_http}"]
    as_typed = ["${ FOO . bar }", "${env["a.b"]}", "${foo[0]}", "${foo.0.b}", "a ${~ FOO ~} b"]
    spaced   = "${ A} ${B } ${ C ~} ${~ D } ${ (E) } ${ F[0] }"
    bare     = [FOO, node.class, upper(foo), try(FOO, "b"), can(foo.bar), FOO == "a"]
    missing  = [try(var.absent, "b"), try(local.ports[9], null), can(local.ports[0].absent)]
  }

  all = {
    numbers      = local.numbers
    logic        = local.logic
    conditionals = local.conditionals
    collections  = local.collections
    loops        = local.loops
    splats       = local.splats
    strings      = local.strings
    heredocs     = local.heredocs
    run_time     = local.run_time
  }
}

job "language" {
  meta = merge([
    for topic, cases in local.all : { for name, value in cases : "${topic}.${name}" => jsonencode(value) }
  ]...)
}
