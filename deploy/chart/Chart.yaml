apiVersion: v2
name: stoker
description: A console and control plane for Apache Spark
version: 0.1.0
kubeVersion: ">=1.29.0-0"
