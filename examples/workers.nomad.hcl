# Variables, locals and a dynamic block: one group of workers for each queue.
#
#   roost job run examples/workers.nomad.hcl
#   roost job plan --var-file examples/workers.vars.hcl examples/workers.nomad.hcl

variable "stage" {
  type    = string
  default = "development"

  validation {
    condition     = contains(["development", "production"], var.stage)
    error_message = "The stage must be development or production."
  }
}

variable "queues" {
  description = "How many workers each queue gets."
  type        = map(number)
  default     = { mail = 1, thumbnails = 2 }
}

locals {
  memory_mb = var.stage == "production" ? 64 : 32
}

job "workers" {
  update {
    health_check     = "task_states"
    min_healthy_time = "1s"
  }

  dynamic "group" {
    for_each = var.queues
    iterator = queue
    labels   = [queue.key]

    content {
      count = queue.value

      task "work" {
        driver = "raw_exec"

        env {
          QUEUE = "${var.stage}/${queue.key}"
        }

        config {
          command = "/bin/sh"
          args    = ["-c", "while true; do echo \"polling $QUEUE\"; sleep 5; done"]
        }

        resources {
          cpu    = 50
          memory = local.memory_mb
        }
      }
    }
  }
}
