# A batch job in four shards, each of which counts the primes in its own range.
# `job run` returns when all of them are complete.
#
#   roost job run examples/batch.nomad.hcl
#   roost alloc logs --job primes

job "primes" {
  type = "batch"

  group "shard" {
    count = 4

    restart {
      attempts = 1
      delay    = "1s"
      mode     = "fail"
    }

    task "count" {
      driver = "raw_exec"

      config {
        command = "python3"
        args = ["-c", <<-PYTHON
          import math, os
          start = 10_000 * int(os.environ["NOMAD_ALLOC_INDEX"])
          numbers = range(max(start, 2), start + 10_000)
          primes = sum(all(n % d for d in range(2, math.isqrt(n) + 1)) for n in numbers)
          print(primes, "primes from", start, "to", numbers[-1])
          PYTHON
        ]
      }

      resources {
        cpu    = 100
        memory = 64
      }
    }
  }
}
