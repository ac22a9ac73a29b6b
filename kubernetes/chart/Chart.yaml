apiVersion: v2
name: statgrove
description: A coordinator and its workers
version: 0.1.0
appVersion: 0.1.0
