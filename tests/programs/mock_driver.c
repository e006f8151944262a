/* Stands for a machine's real driver, or with -DUSER for a program that is linked to one. */
#include <stdio.h>

int cuInit(unsigned flags);

#ifdef USER
int main(void) { return printf("%d\n", cuInit(0)) < 0; }
#else
int cuInit(unsigned flags) { return 4242; }
int nvmlInit_v2(void) { return 4242; }
#endif
