apiVersion: v2
name: agones
description: A stand-in with the names, rights and traps of Agones's chart. It holds none of Agones's code.
version: 1.60.0
