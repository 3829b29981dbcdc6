apiVersion: v2
name: arauto
description: Sends a product's webhooks, signed and in order.
version: 0.3.0
kubeVersion: ">=1.30.0-0"
home: https://github.com/arauto-webhooks/arauto
