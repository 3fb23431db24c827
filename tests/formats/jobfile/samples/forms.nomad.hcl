# The places where a job file's form differs from that of the job's JSON.
job forms {
  id   = "other-id"
  type = "batch"

  periodic {
    crons = ["@daily"]
  }

  vault {
    role = "of-the-job"
  }

  secret "of_the_job" {
    provider = "nomad"
    path     = "a"
  }

  constraint {
    distinct_hosts = true
  }
  constraint {
    distinct_property = "${meta.rack}"
    value             = 2
  }
  constraint {
    attribute = "${attr.kernel.version}"
    version   = ">= 5"
  }
  affinity {
    attribute        = "$${meta.1st}"
    set_contains_any = "a,b"
    weight           = -20
  }
  spread {
    attribute = node.datacenter
    target "dc1" { percent = 70 }
  }

  group "last" {
    vault {
      env = false
    }

    secret "of_the_group" {
      path = "b"
    }

    volume "data" {
      source = "data"
    }

    scaling {
      max = 3
      policy {
        check "load" {
          strategy "target-value" {
            target = 0.5
          }
        }
      }
    }

    task "main" {
      kill_timeout = 5000000000

      identity {
        name = "other"
        ttl  = "1h"
      }
      identity {
        env = true
      }

      scaling "mem" {
        max = 512
      }

      template {
        change_script {
          command = "reload"
        }
      }

      resources {
        network {
          mbits = 10
          port "fixed" { static = 80 }
          port "any" {}
        }
      }

      config {
        literal  = { a = { b = 1 } }
        computed = merge({ a = 1 })
        list     = [{ a = 1 }, [true, null]]
        large    = 1e30

        mount {
          target = "/a"
        }
        mount {
          target = "/b"
          options "first" "second" {
            labels = { a = "b" }
          }
        }
      }
    }
  }

  task "alone" {
    driver = "raw_exec"
  }
}
