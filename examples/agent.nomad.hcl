# A system job: one allocation on every node, including those that join later.
# A new version is tried on a quarter of the nodes, and waits there for you.
#
#   roost job run examples/agent.nomad.hcl
#   roost job run --var interval=5 examples/agent.nomad.hcl    # starts the canaries, and exits with 3
#   roost deployment promote agent                             # updates the other nodes

variable "interval" {
  type    = number
  default = 10
}

job "agent" {
  type = "system"

  group "monitor" {
    # In a system job, canary is a percentage of the nodes, and max_parallel caps it.
    update {
      canary           = 25
      max_parallel     = 2
      health_check     = "task_states"
      min_healthy_time = "2s"
      auto_revert      = true
    }

    task "load" {
      driver = "raw_exec"

      env {
        NODE     = "${node.unique.name}"
        INTERVAL = var.interval
      }

      config {
        command = "/bin/sh"
        args = ["-c", <<-SCRIPT
          echo "watching $NODE every $INTERVAL s"
          while cat /proc/loadavg; do sleep "$INTERVAL"; done
          SCRIPT
        ]
      }

      resources {
        cpu    = 50
        memory = 32
      }
    }
  }
}
