# Ties any number of clusters to one project. Run `bowline terraform install` once before `init`.
terraform {
  required_providers {
    bowline = { source = "localhost/bowline/bowline" }
  }
}

variable "git_host" { default = "gitlab" }
variable "hostname" { default = null }
variable "ca_file" { default = null }
variable "sync_period" { default = null }

variable "clusters" {
  description = "Each cluster by its name, usually from the outputs of the module that creates it"
  type        = map(object({ host = string, ca_certificate = string, token = string }))
}

# The token comes from the host's usual variable, such as GITLAB_TOKEN.
provider "bowline" {
  git_host = var.git_host
  hostname = var.hostname
  ca_file  = var.ca_file
}

resource "bowline_bootstrap" "this" {
  for_each = var.clusters

  owner                  = "acme"
  repository             = "fleet"
  name                   = each.key
  read_write_key         = true
  components_extra       = ["image-reflector-controller", "image-automation-controller"]
  toleration_keys        = ["CriticalAddonsOnly"]
  sync_period            = var.sync_period
  kustomization_override = file("${path.module}/kustomization.yaml")

  kubernetes = {
    host                   = each.value.host
    cluster_ca_certificate = each.value.ca_certificate
    token                  = each.value.token
  }
}

output "public_keys" {
  value = { for name, bootstrap in bowline_bootstrap.this : name => bootstrap.public_key }
}
