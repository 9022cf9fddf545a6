terraform {
  required_providers {
    databricks = { source = "databricks/databricks" }
  }
}

provider "databricks" {
  auth_type = "pat"
}

# Each resource that can be updated changes with this.
variable "round" {
  type = number
}

data "databricks_spark_version" "lts" {
  long_term_support = true
}

data "databricks_node_type" "smallest" {
  local_disk = true
}

data "databricks_current_user" "me" {}

locals {
  runtime = data.databricks_spark_version.lts.id
  small   = data.databricks_node_type.smallest.id
}

resource "databricks_instance_pool" "pool" {
  instance_pool_name                    = "pool ${var.round}"
  node_type_id                          = local.small
  max_capacity                          = 5 + var.round
  idle_instance_autotermination_minutes = 10
  preloaded_spark_versions              = [local.runtime]
}

resource "databricks_cluster_policy" "policy" {
  name = "policy"
  definition = jsonencode({
    "custom_tags.team"                      = { type = "fixed", value = "data" }
    "spark_conf.spark.sql.session.timeZone" = { type = "fixed", value = "UTC" }
    "spark_env_vars.STAGE"                  = { type = "unlimited", defaultValue = "test" }
    "dbus_per_hour"                         = { type = "range", maxValue = 10 + var.round }
  })
}

resource "databricks_cluster" "fixed" {
  cluster_name  = "fixed"
  spark_version = local.runtime
  node_type_id  = local.small
  num_workers   = var.round
  is_pinned     = true
}

resource "databricks_cluster" "autoscaling" {
  cluster_name        = "autoscaling"
  spark_version       = local.runtime
  node_type_id        = "c5.large"
  driver_node_type_id = local.small
  autoscale {
    min_workers = 1
    max_workers = 1 + var.round
  }
}

resource "databricks_cluster" "single" {
  cluster_name   = "single ${var.round}"
  spark_version  = local.runtime
  node_type_id   = local.small
  is_single_node = true
  kind           = "CLASSIC_PREVIEW"
}

resource "databricks_cluster" "governed" {
  cluster_name                = "governed ${var.round}"
  spark_version               = local.runtime
  instance_pool_id            = databricks_instance_pool.pool.id
  policy_id                   = databricks_cluster_policy.policy.id
  apply_policy_default_values = true
  num_workers                 = 1
}

resource "databricks_library" "library" {
  cluster_id = databricks_cluster.single.id
  pypi {
    package = "humanize==4.12.1"
  }
}

resource "databricks_global_init_script" "script" {
  name           = "script"
  content_base64 = base64encode("echo ${var.round}")
  enabled        = var.round == 1
}

resource "databricks_notebook" "notebook" {
  path           = "${data.databricks_current_user.me.home}/etl/notebook"
  language       = "PYTHON"
  content_base64 = base64encode("print(${var.round})")
}

resource "databricks_workspace_file" "file" {
  path           = "/Shared/tools/file.txt"
  content_base64 = base64encode("round ${var.round}")
}

resource "databricks_job" "job" {
  name = "job ${var.round}"
  job_cluster {
    job_cluster_key = "shared"
    new_cluster {
      spark_version               = local.runtime
      node_type_id                = local.small
      num_workers                 = 1
      policy_id                   = databricks_cluster_policy.policy.id
      apply_policy_default_values = true
    }
  }
  task {
    task_key        = "first"
    job_cluster_key = "shared"
    notebook_task {
      notebook_path = databricks_notebook.notebook.path
    }
  }
  task {
    task_key            = "second"
    existing_cluster_id = databricks_cluster.single.id
    depends_on {
      task_key = "first"
    }
    notebook_task {
      notebook_path = databricks_notebook.notebook.path
    }
  }
  schedule {
    quartz_cron_expression = "0 0 ${var.round} 1 1 ?"
    timezone_id            = "UTC"
  }
}

resource "databricks_sql_endpoint" "warehouse" {
  name           = "warehouse"
  cluster_size   = "2X-Small"
  auto_stop_mins = 10 * var.round
  enable_photon  = var.round == 1
}

resource "databricks_user" "user" {
  user_name    = "user@example.test"
  display_name = "User ${var.round}"
}

resource "databricks_group" "group" {
  display_name               = "team"
  allow_instance_pool_create = var.round == 1
}

resource "databricks_group_member" "member" {
  group_id  = databricks_group.group.id
  member_id = databricks_user.user.id
}

resource "databricks_service_principal" "robot" {
  display_name = "robot"
  active       = var.round == 1
}

resource "databricks_group" "entitled" {
  display_name = "entitled"
  lifecycle {
    ignore_changes = [allow_cluster_create, workspace_access]
  }
}

resource "databricks_entitlements" "entitlements" {
  group_id             = databricks_group.entitled.id
  allow_cluster_create = var.round == 1
  workspace_access     = true
}

resource "databricks_token" "token" {
  comment          = "token"
  lifetime_seconds = 3600
}

resource "databricks_secret_scope" "scope" {
  name = "vault"
}

resource "databricks_secret" "secret" {
  scope        = databricks_secret_scope.scope.id
  key          = "key"
  string_value = "value ${var.round}"
}

resource "databricks_secret_acl" "acl" {
  scope      = databricks_secret_scope.scope.id
  principal  = databricks_group.group.display_name
  permission = var.round == 1 ? "READ" : "WRITE"
}

resource "databricks_permissions" "cluster" {
  cluster_id = databricks_cluster.fixed.id
  access_control {
    group_name       = databricks_group.group.display_name
    permission_level = var.round == 1 ? "CAN_ATTACH_TO" : "CAN_RESTART"
  }
}

resource "databricks_permissions" "pool" {
  instance_pool_id = databricks_instance_pool.pool.id
  access_control {
    service_principal_name = databricks_service_principal.robot.application_id
    permission_level       = "CAN_ATTACH_TO"
  }
}

resource "databricks_permissions" "policy" {
  cluster_policy_id = databricks_cluster_policy.policy.id
  access_control {
    user_name        = databricks_user.user.user_name
    permission_level = "CAN_USE"
  }
}

resource "databricks_permissions" "job" {
  job_id = databricks_job.job.id
  access_control {
    group_name       = "users"
    permission_level = "CAN_MANAGE_RUN"
  }
}

resource "databricks_permissions" "warehouse" {
  sql_endpoint_id = databricks_sql_endpoint.warehouse.id
  access_control {
    group_name       = "users"
    permission_level = "CAN_USE"
  }
}
