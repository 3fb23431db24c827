# A stateful service. Its replica claims the first volume that it uses, and from then on runs
# beside that volume or not at all. Each start adds a line to a file there.
#
#   roost volume create ledger
#   roost job run examples/ledger.nomad.hcl
#   roost job stop ledger && roost job run examples/ledger.nomad.hcl
#   roost alloc logs --job ledger    # start number 2

job "ledger" {
  group "store" {
    volume "data" {
      type   = "host"
      source = "ledger"
      sticky = true
    }

    update {
      health_check     = "task_states"
      min_healthy_time = "1s"
    }

    task "write" {
      driver = "raw_exec"

      # raw_exec cannot mount a volume, so the task is told its path.
      config {
        command = "/bin/sh"
        args = ["-c", <<-SCRIPT
          cd "$ROOST_VOLUME_data" || exit 1
          echo "$NOMAD_ALLOC_ID" >> starts
          echo "start number $(wc -l < starts)"
          while sleep 60; do date > alive; done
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
