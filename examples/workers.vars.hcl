stage = "production"

queues = {
  mail       = 2
  reports    = 1
  thumbnails = 2
}
